-- Those of these functions that have no run, and no history of one that has since been deleted. Takes no locks.
-- Reads run_by_function and the rollups' primary key, and scans the deltas.
SELECT function.id
FROM runs_function AS function JOIN runs_app AS app ON app.id = function.app_id
WHERE function.id = ANY(%(ids)s::int[]) AND CASE
    WHEN (SELECT true FROM runs_run WHERE function_id = function.id ORDER BY queued_at DESC LIMIT 1) THEN false
    WHEN function.slug = %(unnamed)s THEN true
    ELSE 0 = (
        SELECT coalesce(sum(total), 0) FROM (
            SELECT total FROM runs_rollup
            WHERE (environment_id, measure, minutes, owner) = (app.environment_id, 'ended', 1440, function.id)
            UNION ALL
            SELECT total FROM runs_delta WHERE measure = 'ended' AND owner = function.id
        ) AS history
    )
END
