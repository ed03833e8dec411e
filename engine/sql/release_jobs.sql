-- Queues the oldest of a function's held jobs, and says where their queues now begin. Each is due from now, so its start
-- timeout begins again, but ranks by its age. Locks their runs, waiting for no lock. Reads job_queued.
WITH oldest AS (
    SELECT job.ctid AS place
    FROM engine_job AS job
    JOIN LATERAL (SELECT FROM runs_run WHERE id = job.run_id FOR NO KEY UPDATE SKIP LOCKED) AS run ON true
    WHERE job.state = 'held' AND job.function_id = %(function)s AND job.rank >= %(rank)s
    ORDER BY job.rank
    LIMIT %(limit)s
    FOR NO KEY UPDATE OF job SKIP LOCKED
), released AS (
    UPDATE engine_job
    SET state = CASE WHEN rules <> 0 OR due_at > %(now)s THEN 'timed' ELSE 'fresh' END,
        rank = CASE WHEN due_at > %(now)s THEN due_at WHEN rules <> 0 THEN least(run_rank, %(now)s) ELSE run_rank END,
        due_at = greatest(due_at, %(now)s)
    WHERE ctid = ANY(ARRAY(SELECT place FROM oldest))
    RETURNING run_id, function_id, state, rank, due_at
), deadlines AS (
    INSERT INTO engine_wait (run_id, step_key, environment_id, since, expires_at, cancels)
    SELECT run_id, %(timeout_key)s, %(environment)s::int, due_at, due_at + %(timeout)s::interval, true
    FROM released WHERE %(timeout)s::interval IS NOT NULL
    ON CONFLICT (run_id, step_key) DO UPDATE SET since = excluded.since, expires_at = excluded.expires_at
)
SELECT function_id, state, min(rank) FROM released GROUP BY function_id, state
