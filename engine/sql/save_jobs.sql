-- The caller has locked the runs. Reads the primary key.
INSERT INTO engine_job SELECT * FROM json_populate_recordset(NULL::engine_job, %(jobs)s::json)
ON CONFLICT (run_id, step_key) DO UPDATE
SET state = excluded.state, due_at = excluded.due_at, attempt = excluded.attempt, losses = excluded.losses,
    version = excluded.version, attempt_key = excluded.attempt_key
