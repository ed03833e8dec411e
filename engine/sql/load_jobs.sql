-- Takes no locks. Reads the primary key.
SELECT run_id, step_key, action, state, due_at, generation, attempt, losses, version, races, attempt_key, event_id
FROM engine_job WHERE run_id = ANY(%(ids)s::text[])
