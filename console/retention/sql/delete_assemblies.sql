-- Of these assemblies, those with no run and no span in a task's run. One that is locked is getting a run again.
-- Reads the primary keys.
DELETE FROM traces_assembly WHERE id = ANY(ARRAY(
    SELECT id FROM traces_assembly AS assembly
    WHERE id = ANY(%(ids)s::text[])
      AND (SELECT true FROM runs_run WHERE id = assembly.id) IS NULL
      AND (SELECT true FROM traces_taskspan WHERE trace_id = assembly.id LIMIT 1) IS NULL
    FOR UPDATE SKIP LOCKED
))
