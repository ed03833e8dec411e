-- Drops waits, with their signals' names, and readies the jobs that were parked on them.
-- The caller has locked the runs. Reads the primary keys and name_by_run, once for each wait.
WITH ended AS (
    SELECT *,
           (SELECT ctid FROM engine_wait WHERE run_id = ended.run_id AND step_key = ended.step_key) AS wait,
           (SELECT ctid FROM engine_name WHERE run_id = ended.run_id AND step_key = ended.step_key) AS name,
           (SELECT ctid FROM engine_job WHERE run_id = ended.run_id AND step_key = ended.step_key) AS job
    FROM json_to_recordset(%(waits)s::json) AS ended (run_id text, step_key text, event_id text, content text)
), dropped AS (
    DELETE FROM engine_wait WHERE ctid = ANY(ARRAY(SELECT wait FROM ended))
), freed AS (
    DELETE FROM engine_name WHERE ctid = ANY(ARRAY(SELECT name FROM ended))
), readied AS (
    UPDATE engine_job
    SET state = 'ready', due_at = statement_timestamp(), rank = statement_timestamp() - priority * interval '1 s',
        event_id = ended.event_id, content = ended.content
    FROM ended
    WHERE ctid = ended.job AND state = 'parked'
    RETURNING function_id, rank
)
SELECT pg_notify('stepwell_jobs', json_build_array(function_id, 'ready', min(rank))::text)
FROM readied GROUP BY function_id
