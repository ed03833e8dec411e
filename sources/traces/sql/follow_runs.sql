-- Gives these runs' steps their functions, which `functions` names by run. The caller has locked the assemblies.
-- Reads the primary key.
UPDATE runs_attempt SET function_id = (%(functions)s::jsonb -> run_id)::int
WHERE run_id = ANY(%(ids)s::text[]) AND function_id <> (%(functions)s::jsonb -> run_id)::int
