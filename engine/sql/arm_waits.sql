-- Gives waits their keys, and records the shapes of those keys. The caller holds the router and has locked the runs.
-- Reads the primary keys.
WITH armed AS (
    SELECT * FROM json_to_recordset(%(waits)s::json)
        AS armed (run_id text, step_key text, match_key bigint, event_name text, paths text)
), shapes AS (
    INSERT INTO engine_waitshape (environment_id, event_name, paths)
    SELECT DISTINCT %(environment_id)s::int, event_name, paths FROM armed
    ON CONFLICT DO NOTHING
)
UPDATE engine_wait AS wait SET match_key = armed.match_key
FROM armed
WHERE wait.run_id = ANY(%(ids)s::text[]) AND wait.run_id = armed.run_id AND wait.step_key = armed.step_key
