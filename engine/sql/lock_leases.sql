-- Locks runs in id order, each with its leased jobs. Returns the time, the catalog's revision, and the generations
-- that still hold a lease. Reads both primary keys.
WITH held AS MATERIALIZED (
    SELECT job.generation
    FROM runs_run AS run
    JOIN LATERAL (SELECT generation FROM engine_job WHERE run_id = run.id AND state = 'leased') AS job ON true
    WHERE run.id = ANY(%(ids)s::text[])
    ORDER BY run.id
    FOR NO KEY UPDATE
), collected AS MATERIALIZED (
    SELECT ARRAY(SELECT generation FROM held) AS generations
)
SELECT clock_timestamp(), (SELECT coalesce(sum(revision), 0) FROM runs_app), generations FROM collected
