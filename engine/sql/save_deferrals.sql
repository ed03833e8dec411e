-- The caller has locked the runs. Reads the primary key.
INSERT INTO engine_deferral SELECT * FROM json_populate_recordset(NULL::engine_deferral, %(deferrals)s::json)
ON CONFLICT (run_id, key) DO UPDATE SET payload = excluded.payload
