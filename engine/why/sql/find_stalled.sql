-- Among a sample of lanes, the first job of each that has waited for a slot since before a time, longest first.
-- Takes no locks. Reads job_blocked.
SELECT lane.function_id, job.run_id
FROM (
    SELECT * FROM (SELECT * FROM engine_lane LIMIT %(most)s::int) AS sample
    WHERE function_id = ANY(%(functions)s::int[]) AND gate IS DISTINCT FROM throttle
      AND coalesce(served_at, '-infinity') < %(before)s
) AS lane, LATERAL (
    SELECT run_id, due_at FROM engine_job WHERE lane = lane.id AND run_rank >= lane.head ORDER BY run_rank LIMIT 1
) AS job
WHERE job.due_at < %(before)s
ORDER BY job.due_at
