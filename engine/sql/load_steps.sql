-- Each step's latest attempt, saved ones in order of completion: all of them, or only those with these keys.
-- Takes no locks. Reads the primary key.
SELECT run_id, environment_id, function_id, step_key, number, name, kind, status, latest, queued_at, started_at,
       ended_at, duration_ms, wake_at, position, input, output, error, error_type, error_message, event_id,
       child_run_id, is_bare, follows
FROM runs_attempt
WHERE run_id = ANY(%(ids)s::text[]) AND latest AND kind <> 'span' AND coalesce(step_key = ANY(%(keys)s::text[]), true)
ORDER BY position
