-- The rank of the first job in each queue, given as [function, state, from rank]. Takes no locks. Reads job_queued.
SELECT (queue ->> 0)::int, queue ->> 1, head.rank
FROM json_array_elements(%(queues)s::json) AS queue, LATERAL (
    SELECT rank FROM engine_job
    WHERE state IN ('timed', 'held', 'fresh', 'ready') AND function_id = (queue ->> 0)::int
      AND state = queue ->> 1 AND rank >= (queue ->> 2)::timestamptz
    ORDER BY rank LIMIT 1
) AS head
