-- Takes no locks. Reads job_ready. A job that is due but was locked is looked at again shortly, not in a spin.
SELECT (
    SELECT greatest(due_at, clock_timestamp() + interval '5 ms')
    FROM engine_job WHERE state = 'ready' AND due_at >= %(since)s
    ORDER BY due_at LIMIT 1
)
