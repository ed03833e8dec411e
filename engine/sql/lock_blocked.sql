-- The first jobs of each lane, given as [id, from rank, count], and whether each could be locked. Waits for no lock.
-- The caller holds the gatekeeper. Reads job_blocked.
SELECT job.lane, job.run_rank, job.priority, job.run_id, job.step_key,
       (SELECT true FROM engine_job WHERE ctid = job.place FOR NO KEY UPDATE SKIP LOCKED) IS NOT NULL
FROM json_array_elements(%(lanes)s::json) AS wanted, LATERAL (
    SELECT ctid AS place, lane, run_rank, priority, run_id, step_key FROM engine_job
    WHERE lane = (wanted ->> 0)::bigint AND run_rank >= (wanted ->> 1)::timestamptz
    ORDER BY run_rank LIMIT (wanted ->> 2)::int
) AS job
ORDER BY job.run_rank
