-- Says when to describe open executions again: at their next timer, or after a share of the time for which they have
-- been still. Skips those that are locked, since their writer will do the same. Reads the primary key.
UPDATE temporal_execution AS execution
SET state = coalesce(new.state, execution.state), moved_at = coalesce(new.moved_at, execution.moved_at),
    checked_at = now(), failures = 0, error = '', is_backfill = false,
    due_at = least(
        now() + greatest(new.share * (now() - coalesce(new.moved_at, execution.moved_at)), new.seconds * interval '1s'),
        CASE WHEN wake_at > now() - interval '3s' THEN greatest(wake_at, now()) + interval '0.5s' END
    )
FROM json_to_recordset(%(rows)s::json) AS new (run_id text, state text, moved_at timestamptz, share float, seconds float)
WHERE execution.run_id = new.run_id AND NOT is_closed AND execution.run_id = ANY(ARRAY(
    SELECT run_id FROM temporal_execution WHERE run_id = ANY(%(ids)s::text[]) FOR NO KEY UPDATE SKIP LOCKED
))
