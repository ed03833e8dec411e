-- Gives names to runs, and returns those that it gave. Locks them in order, after the runs. Reads the primary key.
WITH claims AS (
    SELECT * FROM json_to_recordset(%(claims)s::json) AS claim (digest text, run_id text, step_key text, replaces bool)
)
INSERT INTO engine_name (digest, run_id, step_key) SELECT digest, run_id, step_key FROM claims ORDER BY digest
ON CONFLICT (digest) DO UPDATE SET run_id = excluded.run_id, step_key = excluded.step_key
WHERE excluded.digest IN (SELECT digest FROM claims WHERE replaces)
RETURNING digest
