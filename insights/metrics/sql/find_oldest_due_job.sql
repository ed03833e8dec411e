-- For how long the head of any queue has been due. A job that a limit or a pause holds back is in none of these.
-- Reads the first entry of each queue in job_queued.
SELECT greatest(0, date_part('epoch', now() - min(head.due_at)))
FROM runs_function AS own
JOIN runs_app AS app ON app.id = own.app_id AND app.environment_id = %(environment)s,
LATERAL (
    (SELECT due_at FROM engine_job WHERE function_id = own.id AND state = 'fresh' ORDER BY rank LIMIT 1)
    UNION ALL
    (SELECT due_at FROM engine_job WHERE function_id = own.id AND state = 'ready' ORDER BY rank LIMIT 1)
    UNION ALL
    (SELECT due_at FROM engine_job WHERE function_id = own.id AND state = 'timed' ORDER BY rank LIMIT 1)
) AS head
