-- Among the runs that an action will replay, the steps with side effects that most often completed.
-- Reads both primary keys.
SELECT label, count(*)
FROM runs_bulkitem AS item, LATERAL (
    SELECT DISTINCT step_label(name) AS label FROM runs_attempt
    WHERE run_id = item.run_id AND status = 'completed' AND kind IN ('run', 'invoke', 'fetch', 'ai')
) AS step
WHERE item.action_id = %(action)s AND item.skip_reason IS NULL
GROUP BY label ORDER BY count(*) DESC, label LIMIT %(most)s
