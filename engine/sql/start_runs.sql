-- Creates runs, each with the job that makes its first call, and tells the dispatchers which queues have grown.
-- The two lists are in the same order. Takes no row locks.
WITH new AS (
    SELECT *, coalesce(scheduled_at, queued_at) AS due_at FROM ROWS FROM (
        json_to_recordset(%(runs)s::json) AS (
            id text, environment_id int, function_id int, event_id text, queued_at timestamptz, scheduled_at timestamptz,
            more_event_ids text[], parent_id text, replay_of_id text, original_id text, is_edited bool
        ),
        json_to_recordset(%(jobs)s::json) AS (
            state text, rank timestamptz, run_rank timestamptz, priority int, rules bigint, slots bigint[], throttle bigint
        )
    )
), started AS (
    INSERT INTO runs_run (
        id, environment_id, function_id, source, status, event_id, queued_at, scheduled_at, more_event_ids, parent_id,
        replay_of_id, original_id, is_edited
    )
    SELECT id, environment_id, function_id, 'engine', 'queued', event_id, queued_at, scheduled_at, more_event_ids,
           parent_id, replay_of_id, original_id, is_edited IS TRUE
    FROM new
), queued AS (
    INSERT INTO engine_job (
        run_id, function_id, state, due_at, rank, run_rank, priority, rules, slots, throttle,
        step_key, action, holds_slots, generation, attempt, losses, version, races
    )
    SELECT id, function_id, state, due_at, coalesce(rank, due_at), coalesce(run_rank, due_at), coalesce(priority, 0),
           coalesce(rules, 0), slots, throttle, '', 'call', false, 0, 0, 0, -1, false
    FROM new
    RETURNING function_id, state, rank
)
SELECT pg_notify('stepwell_jobs', json_build_array(function_id, state, min(rank))::text)
FROM queued WHERE state <> 'held' GROUP BY function_id, state
