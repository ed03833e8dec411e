-- Counts the watched replays by verdict, and stops watching those that have one. The caller has locked the action.
-- One that sleeps or waits beyond the step that had failed has passed: its end may be days away. Reads item_watched.
WITH judged AS (
    SELECT item.ctid AS place, coalesce((
        SELECT CASE
            WHEN replay.status IN ('failed', 'cancelled') THEN replay.status
            WHEN replay.status = 'completed' THEN 'passed'
            WHEN replay.status IN ('sleeping', 'waiting') AND (
                SELECT true FROM runs_attempt
                WHERE run_id = replay.id AND status = 'completed'
                  AND step_key = (SELECT failed_step_key FROM runs_run WHERE id = item.run_id)
                LIMIT 1
            ) THEN 'passed'
            ELSE 'unsettled'
        END
        FROM runs_run AS replay WHERE replay.id = item.replay_id
    ), 'cancelled') AS verdict
    FROM runs_bulkitem AS item WHERE action_id = %(action)s AND is_watched
), released AS (
    UPDATE runs_bulkitem SET is_watched = false WHERE ctid = ANY(ARRAY(SELECT place FROM judged WHERE verdict <> 'unsettled'))
)
SELECT verdict, count(*) FROM judged GROUP BY verdict
