-- Deletes a stretch of deltas, and gives each rollup that they change as it now should be, its histogram untidied.
-- Adds them to the totals of all time as well. The caller holds the compaction lock. Reads the primary keys.
WITH taken AS (
    DELETE FROM runs_delta WHERE id BETWEEN %(first)s AND %(last)s RETURNING *
), totalled AS (
    INSERT INTO runs_total (environment_id, owner, name, total)
    SELECT environment_id, owner, CASE measure WHEN 'ended' THEN name ELSE measure END, sum(total)
    FROM taken WHERE measure IN ('ended', 'steps') GROUP BY 1, 2, 3 HAVING sum(total) <> 0
    ON CONFLICT (environment_id, owner, name) DO UPDATE SET total = runs_total.total + excluded.total
), change AS (
    SELECT environment_id, measure, minutes, date_bin(minutes * interval '1 minute', start, '0001-01-01 00:00+00') AS start,
           owner, name, sum(total)::bigint AS total, string_agg(int2send(bin) || int4send(total::int), '') AS histogram
    FROM (
        SELECT environment_id, measure, start, owner, name, bin, sum(total) AS total
        FROM (
            SELECT environment_id, measure, start, owner, name, bin, total FROM taken
            UNION ALL
            SELECT environment_id, 'all_steps', start, unnest(ARRAY[owner, 0]), '', bin, total
            FROM taken WHERE measure = 'steps'
        ) AS counted
        GROUP BY 1, 2, 3, 4, 5, 6 HAVING sum(total) <> 0
    ) AS net, unnest(%(tiers)s::int[]) AS minutes
    WHERE minutes > 1 OR start >= %(oldest_minute)s
    GROUP BY 1, 2, 3, 4, 5, 6
)
SELECT environment_id, measure, minutes, start, owner, name, change.total + coalesce(stored.total, 0),
       coalesce(change.histogram, '') || coalesce(stored.histogram, '')
FROM change LEFT JOIN LATERAL (
    SELECT total, histogram FROM runs_rollup AS one
    WHERE (one.environment_id, one.measure, one.minutes, one.start, one.owner, one.name)
        = (change.environment_id, change.measure, change.minutes, change.start, change.owner, change.name)
    OFFSET 0
) AS stored ON true
