-- The caller holds the router. Reads the primary key.
INSERT INTO engine_bucket SELECT * FROM json_populate_recordset(NULL::engine_bucket, %(buckets)s::json)
ON CONFLICT (digest) DO UPDATE SET full_at = excluded.full_at, run_id = excluded.run_id
