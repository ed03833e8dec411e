-- Gives these runs' steps their functions, which `functions` names by run. The caller has locked the assemblies.
-- Reads the primary key. A column of each other index is set too: in one that it takes for unchanged, PostgreSQL looks
-- for dead versions before every split, in vain here, and that adds half to the time.
UPDATE runs_attempt
SET function_id = (%(functions)s::jsonb -> run_id)::int, number = number, parent_key = parent_key, duration_ms = duration_ms
WHERE run_id = ANY(%(ids)s::text[]) AND function_id <> (%(functions)s::jsonb -> run_id)::int
