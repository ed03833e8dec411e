-- The steps that invoked these runs. Takes no locks. Reads attempt_by_child.
SELECT run_id, step_key FROM runs_attempt WHERE child_run_id = ANY(%(ids)s::text[])
