-- Takes over the jobs whose engine stopped renewing them, and locks their runs. Waits for no lock. Reads job_leased.
WITH expired AS (
    SELECT job.ctid AS place
    FROM engine_job AS job
    JOIN LATERAL (SELECT FROM runs_run WHERE id = job.run_id FOR NO KEY UPDATE SKIP LOCKED) AS run ON true
    WHERE job.state = 'leased' AND job.leased_until < statement_timestamp()
      AND job.generation <> ALL(%(answered)s::bigint[])
    LIMIT 1000
    FOR NO KEY UPDATE OF job SKIP LOCKED
)
UPDATE engine_job
SET generation = nextval('engine_generation'), leased_until = statement_timestamp() + %(lease)s
WHERE ctid = ANY(ARRAY(SELECT place FROM expired))
RETURNING run_id, step_key
