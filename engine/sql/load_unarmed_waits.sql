-- Takes no locks. Reads wait_unarmed.
SELECT run_id, step_key, environment_id, since, expires_at, event_name, condition, cancels, match_key,
       (SELECT event_id FROM runs_run WHERE id = run_id)
FROM engine_wait WHERE environment_id = %(environment_id)s AND match_key IS NULL AND event_name IS NOT NULL
ORDER BY since
