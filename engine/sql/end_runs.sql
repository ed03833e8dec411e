-- Ends open runs: closes their open steps, drops their jobs, waits and names, and tells the router.
-- The caller has locked the runs. Reads each table's primary key, and name_by_run.
-- Written as IS NULL, the test for an open run would tempt a plan made on an empty table into reading all of run_lasting.
WITH ended AS (
    UPDATE runs_run AS run
    SET status = ending.status, output = ending.output, error = ending.error, error_type = ending.error_type,
        error_message = ending.error_message, failed_step = ending.failed_step, cancel_reason = ending.cancel_reason,
        failed_step_key = ending.failed_step_key, cancel_event_id = ending.cancel_event_id,
        ended_at = statement_timestamp(),
        duration_ms = 1000 * date_part('epoch', statement_timestamp() - run.started_at),
        -- Steps that ran side by side count once.
        active_ms = CASE WHEN run.started_at IS NOT NULL THEN coalesce(ending.extra_active_ms, 0) + coalesce((
            SELECT 1000 * date_part('epoch', sum(upper(busy) - lower(busy)))
            FROM unnest((
                SELECT range_agg(tstzrange(started_at, ended_at))
                FROM runs_attempt WHERE run_id = run.id AND duration_ms IS NOT NULL AND kind <> 'span'
            )) AS busy
        ), 0) END
    FROM json_to_recordset(%(endings)s::json) AS ending (
        id text, status text, output text, error text, error_type text, error_message text, failed_step text,
        failed_step_key text, cancel_reason text, cancel_event_id text, extra_active_ms float8
    )
    WHERE run.id = ending.id AND run.id = ANY(%(ids)s::text[]) AND num_nulls(run.ended_at) = 1
    RETURNING run.id, run.environment_id
), closed AS (
    UPDATE runs_attempt
    SET status = CASE status WHEN 'retrying' THEN 'failed' ELSE 'cancelled' END,
        wake_at = CASE WHEN status <> 'retrying' THEN wake_at END,
        ended_at = coalesce(ended_at, statement_timestamp())
    WHERE run_id = ANY(%(ids)s::text[]) AND status IN ('queued', 'running', 'retrying', 'sleeping', 'waiting')
), jobs AS (
    -- One that holds a slot may have a call in flight. A dispatcher drops it once that is over.
    DELETE FROM engine_job WHERE run_id = ANY(%(ids)s::text[]) AND NOT holds_slots
), keepers AS (
    UPDATE engine_job SET state = 'ready', rank = statement_timestamp()
    WHERE run_id = ANY(%(ids)s::text[]) AND holds_slots AND state = 'parked'
    RETURNING function_id, rank
), names AS (
    DELETE FROM engine_name WHERE run_id = ANY(%(ids)s::text[])
), waits AS (
    DELETE FROM engine_wait WHERE run_id = ANY(%(ids)s::text[])
), told AS (
    INSERT INTO events_inbox (environment_id, ended_run_id) SELECT environment_id, id FROM ended
)
SELECT pg_notify('stepwell_inbox', '')
UNION ALL
SELECT pg_notify('stepwell_jobs', json_build_array(function_id, 'ready', rank)::text) FROM keepers
