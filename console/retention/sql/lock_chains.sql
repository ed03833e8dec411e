-- Locks those runs of these chains that ended before the cutoff, and the assemblies of their spans. Waits for no lock,
-- and returns the runs for which it got both. Reads the primary keys and run_by_original.
WITH runs AS MATERIALIZED (
    SELECT id FROM runs_run
    WHERE (id = ANY(%(chains)s::text[]) OR original_id = ANY(%(chains)s::text[])) AND (ended_at < %(cutoff)s) IS TRUE
    ORDER BY id FOR UPDATE SKIP LOCKED
), settled AS MATERIALIZED (
    SELECT id FROM traces_assembly WHERE id = ANY(ARRAY(SELECT id FROM runs)) AND due_at IS NULL FOR UPDATE SKIP LOCKED
)
SELECT id FROM runs
EXCEPT (SELECT id FROM traces_assembly WHERE id = ANY(ARRAY(SELECT id FROM runs)) EXCEPT SELECT id FROM settled)
