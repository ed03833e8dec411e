-- For the runs that an action will replay: the steps with side effects that most often succeeded anywhere in their
-- chains, each with its number of runs, and in how many of those a rerun from the failed step would not keep it.
-- Temporal's steps have no positions: a reset keeps those that ended before the task that began the failed one.
-- Reads the primary keys and run_by_original.
SELECT label, count(*), count(*) FILTER (WHERE NOT is_kept)
FROM runs_bulkitem AS item,
LATERAL (SELECT id, coalesce(original_id, id) AS chain, failed_step_key FROM runs_run WHERE id = item.run_id OFFSET 0) AS run,
LATERAL (
    SELECT max(position) AS position, min(attributes ->> 'reset_event_id') AS task,
           min(least(queued_at, CASE WHEN kind = 'activity' THEN (attributes ->> 'first_scheduled_at')::timestamptz END)) AS began_at
    FROM runs_attempt
    WHERE run_id = run.id AND step_key = run.failed_step_key AND kind <> 'function'
) AS failure,
LATERAL (
    SELECT step_label(name) AS label, bool_and(is_kept) AS is_kept
    FROM (
        SELECT min(name) AS name, bool_or(
            run_id = run.id AND status = 'completed' AND CASE
                WHEN attempt.position IS NOT NULL THEN coalesce(follows, attempt.position) > failure.position
                WHEN kind = 'local_activity' AND failure.task IS NULL THEN true
                ELSE ended_at >= failure.began_at OR attributes ->> 'reset_event_id' = failure.task
            END IS NOT TRUE
        ) AS is_kept
        FROM (SELECT run.chain AS id UNION ALL SELECT id FROM runs_run WHERE original_id = run.chain) AS member,
        LATERAL (
            SELECT run_id, step_key, name, kind, status, follows, position, ended_at, attributes FROM runs_attempt
            WHERE run_id = member.id AND kind IN ('run', 'invoke', 'fetch', 'ai', 'activity', 'local_activity', 'nexus', 'signal_sent')
              -- An invoked run goes on after its parent has stopped waiting for it.
              AND 'completed' IN (status, (SELECT status FROM runs_run WHERE id = child_run_id))
            OFFSET 0
        ) AS attempt
        GROUP BY step_key
    ) AS succeeded
    GROUP BY 1
) AS step
WHERE item.action_id = %(action)s AND item.skip_reason IS NULL
GROUP BY label ORDER BY count(*) DESC, label LIMIT %(most)s
