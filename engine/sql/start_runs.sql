-- Creates runs, each with the job that makes its first call, and tells the dispatchers which queues have grown.
-- Takes no row locks.
WITH started AS (
    INSERT INTO runs_run (
        id, environment_id, function_id, source, status, event_id, queued_at, scheduled_at, more_event_ids, parent_id,
        replay_of_id, original_id, is_edited
    )
    SELECT id, environment_id, function_id, 'engine', 'queued', event_id, queued_at, scheduled_at, more_event_ids,
           parent_id, replay_of_id, original_id, is_edited IS TRUE
    FROM json_to_recordset(%(runs)s::json) AS new (
        id text, environment_id int, function_id int, event_id text, queued_at timestamptz, scheduled_at timestamptz,
        more_event_ids text[], parent_id text, replay_of_id text, original_id text, is_edited bool
    )
), queued AS (
    INSERT INTO engine_job SELECT * FROM json_populate_recordset(NULL::engine_job, %(jobs)s::json)
    RETURNING function_id, state, rank
)
SELECT pg_notify('stepwell_jobs', json_build_array(function_id, state, min(rank))::text)
FROM queued WHERE state <> 'held' GROUP BY function_id, state
