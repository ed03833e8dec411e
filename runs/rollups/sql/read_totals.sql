-- Each function's totals of all time, with the deltas that are still waiting. Being one statement, it counts a delta
-- once even while that is being compacted. Reads the primary key, and scans the deltas.
SELECT owner, name, sum(total)::bigint
FROM (
    SELECT owner, name, total FROM runs_total WHERE environment_id = %(environment)s
    UNION ALL
    SELECT owner, CASE measure WHEN 'ended' THEN name ELSE measure END, total FROM runs_delta
    WHERE environment_id = %(environment)s AND measure IN ('ended', 'steps')
) AS counted
GROUP BY 1, 2
