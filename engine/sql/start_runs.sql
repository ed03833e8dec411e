-- Creates runs, each with the job that makes its first call, and wakes the dispatchers. Takes no row locks.
WITH started AS (
    INSERT INTO runs_run (
        id, environment_id, function_id, source, status, event_id, queued_at, scheduled_at, replay_of_id, original_id
    )
    SELECT id, environment_id, function_id, 'engine', 'queued', event_id, queued_at, scheduled_at, replay_of_id,
           original_id
    FROM json_to_recordset(%(runs)s::json) AS new (
        id text, environment_id int, function_id int, event_id text, queued_at timestamptz,
        scheduled_at timestamptz, replay_of_id text, original_id text
    )
    RETURNING id, scheduled_at
), queued AS (
    INSERT INTO engine_job (run_id, step_key, action, state, due_at)
    SELECT id, '', 'call', 'ready', greatest(scheduled_at, clock_timestamp()) FROM started
)
SELECT pg_notify('stepwell_jobs', '')
