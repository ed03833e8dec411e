-- Holds some of a function's first calls that are queued or blocked, and says how many. Those that have slots are left
-- for a claim, which gives the slots back. Waits for no lock. Reads job_queued and job_blocked.
WITH waiting AS (
    SELECT ctid AS place, run_id FROM engine_job WHERE function_id = %(function)s AND state = 'fresh' AND NOT holds_slots
    UNION ALL
    SELECT job.* FROM engine_lane AS own, LATERAL (SELECT ctid, run_id FROM engine_job WHERE lane = own.id OFFSET 0) AS job
    WHERE own.function_id = %(function)s
), chosen AS (
    SELECT place FROM waiting,
         LATERAL (SELECT FROM runs_run WHERE id = run_id AND started_at IS NULL FOR NO KEY UPDATE SKIP LOCKED) AS run,
         LATERAL (SELECT FROM engine_job WHERE ctid = place FOR NO KEY UPDATE SKIP LOCKED) AS job
    LIMIT %(limit)s
), held AS (
    UPDATE engine_job SET state = 'held', rank = run_rank, lane = NULL
    WHERE ctid = ANY(ARRAY(SELECT place FROM chosen))
    RETURNING 1
)
SELECT count(*) FROM held
