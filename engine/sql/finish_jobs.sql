-- The caller has locked the runs. Reads the primary key.
DELETE FROM engine_job
WHERE run_id = ANY(%(ids)s::text[])
  AND (run_id, step_key) IN (SELECT * FROM json_to_recordset(%(jobs)s::json) AS done (run_id text, step_key text))
