-- Locks the timed jobs that are due, in queues given as for claim_jobs. Waits for no lock. Reads job_queued.
-- A pause needs no slot to end, so its gates are left out. The last column marks the first calls of paused functions.
SELECT head.*
FROM json_array_elements(%(queues)s::json) AS queue, LATERAL (
    SELECT function_id, run_id, step_key, run_rank, priority, rules, CASE WHEN action <> 'pause' THEN slots END, throttle,
           CASE WHEN function_id = ANY(%(paused)s::int[])
                THEN (SELECT started_at IS NULL FROM runs_run WHERE id = run_id) ELSE false END
    FROM engine_job
    WHERE state = 'timed' AND function_id = (queue ->> 0)::int AND rank BETWEEN (queue ->> 2)::timestamptz AND %(now)s
    ORDER BY rank
    LIMIT (queue ->> 3)::int
    FOR NO KEY UPDATE SKIP LOCKED
) AS head
