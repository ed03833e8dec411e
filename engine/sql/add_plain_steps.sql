-- Adds new attempts: all of them, or none if a run has ended, a lease has gone or the catalog has changed. Returns
-- the time if it did. Locks and reads as `lock_leases` does.
WITH verdict AS (
    SELECT count(*) FILTER (WHERE ended_at IS NULL AND state = 'leased' AND generation = ANY(%(generations)s::bigint[]))
               = cardinality(%(generations)s::bigint[])
           AND (TABLE engine_revision) = %(revision)s::bigint AS stands
    FROM (SELECT id, ended_at FROM runs_run WHERE id = ANY(%(ids)s::text[]) ORDER BY id FOR NO KEY UPDATE) AS run,
         LATERAL (SELECT generation, state FROM engine_job WHERE run_id = run.id FOR NO KEY UPDATE) AS job
), added AS (
    INSERT INTO runs_attempt
    SELECT * FROM json_populate_recordset(NULL::runs_attempt, %(attempts)s::json) WHERE (TABLE verdict)
)
SELECT clock_timestamp() FROM verdict WHERE stands
