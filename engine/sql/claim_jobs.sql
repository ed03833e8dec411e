-- Leases due jobs, oldest first, and locks their runs. It waits for no lock, so the lock order does not bind it.
-- Reads job_ready.
WITH due AS (
    SELECT job.ctid AS place
    FROM engine_job AS job
    JOIN LATERAL (SELECT FROM runs_run WHERE id = job.run_id FOR NO KEY UPDATE SKIP LOCKED) AS run ON true
    WHERE job.state = 'ready' AND job.due_at BETWEEN %(since)s AND %(now)s
    ORDER BY job.due_at
    LIMIT %(limit)s
    FOR NO KEY UPDATE OF job SKIP LOCKED
)
UPDATE engine_job
SET state = 'leased', generation = nextval('engine_generation'), leased_until = statement_timestamp() + %(lease)s
WHERE ctid = ANY(ARRAY(SELECT place FROM due))
RETURNING run_id, step_key, due_at
