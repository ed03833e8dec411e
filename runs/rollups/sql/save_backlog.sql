-- Raises each period's peak to that of the samples. Writes in the primary key's order, so two samplers cannot deadlock.
INSERT INTO runs_rollup (environment_id, measure, minutes, start, owner, name, total)
SELECT %(environment)s, 'backlog', minutes, date_bin(minutes * interval '1 minute', moment, '0001-01-01 00:00+00'),
       owner, scope, max(size)
FROM json_to_recordset(%(samples)s::json) AS sample (moment timestamptz, scope text, owner int, size bigint),
     unnest(%(tiers)s::int[]) AS minutes
WHERE minutes > 1 OR moment >= %(oldest_minute)s
GROUP BY 3, 4, 5, 6
ORDER BY 3, 4, 5, 6
ON CONFLICT (environment_id, measure, minutes, start, owner, name)
DO UPDATE SET total = excluded.total WHERE excluded.total > runs_rollup.total
