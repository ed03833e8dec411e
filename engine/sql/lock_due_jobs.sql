-- Locks the timed jobs that are due, in queues given as for claim_jobs. Waits for no lock. Reads job_queued.
-- A pause needs no slot to end, so its gates are left out.
SELECT head.*
FROM json_array_elements(%(queues)s::json) AS queue, LATERAL (
    SELECT function_id, run_id, step_key, run_rank, priority, rules, CASE WHEN action <> 'pause' THEN slots END, throttle
    FROM engine_job
    WHERE state = 'timed' AND function_id = (queue ->> 0)::int AND rank BETWEEN (queue ->> 2)::timestamptz AND %(now)s
    ORDER BY rank
    LIMIT (queue ->> 3)::int
    FOR NO KEY UPDATE SKIP LOCKED
) AS head
