-- Leases jobs from the heads of queues, each given as [function, state, from rank, count], and locks their runs.
-- It waits for no lock, so the lock order does not bind it. Reads job_queued.
WITH due AS (
    SELECT head.place
    FROM json_array_elements(%(queues)s::json) AS queue, LATERAL (
        SELECT job.ctid AS place
        FROM engine_job AS job
        JOIN LATERAL (SELECT FROM runs_run WHERE id = job.run_id FOR NO KEY UPDATE SKIP LOCKED) AS run ON true
        WHERE job.state IN ('timed', 'fresh', 'ready') AND job.function_id = (queue ->> 0)::int
          AND job.state = queue ->> 1 AND job.rank >= (queue ->> 2)::timestamptz
        ORDER BY job.rank
        LIMIT (queue ->> 3)::int
        FOR NO KEY UPDATE OF job SKIP LOCKED
    ) AS head
), leased AS (
    UPDATE engine_job
    SET state = 'leased', generation = nextval('engine_generation'), leased_until = statement_timestamp() + %(lease)s
    WHERE ctid = ANY(ARRAY(SELECT place FROM due))
    RETURNING run_id, step_key, rank
)
SELECT run_id, step_key FROM leased ORDER BY rank
