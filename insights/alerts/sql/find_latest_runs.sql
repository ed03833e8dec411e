-- The runs of each function that last failed or completed, newest first. Reads a bounded stretch of run_by_function.
SELECT owner, ended_at, status, active_ms
FROM unnest(%(functions)s::int[]) AS owner, LATERAL (
    SELECT * FROM (
        SELECT ended_at, status, active_ms, is_sample FROM runs_run
        WHERE function_id = owner ORDER BY queued_at DESC LIMIT %(searched)s
    ) AS newest
    WHERE status IN ('failed', 'completed') AND ended_at < %(until)s AND is_sample IS NOT TRUE
    ORDER BY ended_at DESC LIMIT %(wanted)s
) AS latest
ORDER BY ended_at DESC
