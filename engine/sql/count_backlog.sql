-- Each function's jobs that are due and have no slot. Reads job_queued and job_blocked, so sleeping runs cost nothing.
SELECT function_id, sum(size)::bigint
FROM (
    SELECT own.id AS function_id,
           (SELECT count(*) FROM engine_job WHERE function_id = own.id AND state IN ('fresh', 'ready'))
           + (SELECT count(*) FROM engine_job WHERE function_id = own.id AND state = 'timed' AND rank <= now()) AS size
    FROM runs_function AS own
    UNION ALL
    SELECT function_id, count(*) FROM engine_job WHERE lane IS NOT NULL GROUP BY function_id
) AS due
WHERE function_id IN (
    SELECT own.id FROM runs_function AS own JOIN runs_app AS app ON app.id = own.app_id
    WHERE app.environment_id = %(environment)s
)
GROUP BY function_id HAVING sum(size) > 0
