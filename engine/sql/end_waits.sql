-- Drops waits, with their signals' names, and readies the jobs that were parked on them.
-- The caller has locked the runs. Reads the primary keys and name_by_run.
WITH ended AS (
    SELECT * FROM json_to_recordset(%(waits)s::json) AS ended (run_id text, step_key text, event_id text, content text)
), dropped AS (
    DELETE FROM engine_wait
    WHERE run_id = ANY(%(ids)s::text[]) AND (run_id, step_key) IN (SELECT run_id, step_key FROM ended)
), freed AS (
    DELETE FROM engine_name
    WHERE run_id = ANY(%(ids)s::text[]) AND (run_id, step_key) IN (SELECT run_id, step_key FROM ended)
), readied AS (
    UPDATE engine_job AS job
    SET state = 'ready', due_at = statement_timestamp(), rank = statement_timestamp() - priority * interval '1 s',
        event_id = ended.event_id, content = ended.content
    FROM ended
    WHERE job.run_id = ANY(%(ids)s::text[]) AND job.run_id = ended.run_id AND job.step_key = ended.step_key
      AND job.state = 'parked'
    RETURNING function_id, rank
)
SELECT pg_notify('stepwell_jobs', json_build_array(function_id, 'ready', min(rank))::text)
FROM readied GROUP BY function_id
