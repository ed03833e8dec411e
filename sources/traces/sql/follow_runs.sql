-- Gives each of these runs' steps the function of its run. The caller has locked the assemblies. Reads the primary keys.
UPDATE runs_attempt AS attempt SET function_id = run.function_id
FROM runs_run AS run
WHERE run.id = ANY(%(ids)s::text[]) AND attempt.run_id = ANY(%(ids)s::text[])
  AND attempt.run_id = run.id AND attempt.function_id <> run.function_id
