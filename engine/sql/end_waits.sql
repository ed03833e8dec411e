-- Drops waits and readies the jobs that were parked on them, with the event that came or none for a timeout.
-- The caller has locked the runs. Reads the primary keys.
WITH ended AS (
    SELECT * FROM json_to_recordset(%(waits)s::json) AS ended (run_id text, step_key text, event_id text)
), dropped AS (
    DELETE FROM engine_wait
    WHERE run_id = ANY(%(ids)s::text[]) AND (run_id, step_key) IN (SELECT run_id, step_key FROM ended)
), readied AS (
    UPDATE engine_job AS job SET state = 'ready', due_at = statement_timestamp(), event_id = ended.event_id
    FROM ended
    WHERE job.run_id = ANY(%(ids)s::text[]) AND job.run_id = ended.run_id AND job.step_key = ended.step_key
      AND job.state = 'parked'
)
SELECT pg_notify('stepwell_jobs', '')
