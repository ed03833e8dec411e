-- The caller has locked the runs, and leased the jobs. Reads the primary key, once for each.
DELETE FROM engine_job
WHERE ctid = ANY(ARRAY(
    SELECT (SELECT ctid FROM engine_job WHERE run_id = done.run_id AND step_key = done.step_key)
    FROM json_to_recordset(%(jobs)s::json) AS done (run_id text, step_key text)
))
