-- Adds up one measure over stretches of stored periods, with the deltas that are still waiting. Being one statement,
-- it counts a delta once even while that is being compacted. Reads the primary key, and scans the deltas.
SELECT CASE WHEN %(by_owner)s THEN owner END, CASE WHEN %(by_name)s THEN name END,
       least(floor(date_part('epoch', start - %(since)s) / %(seconds)s), %(periods)s - 1)::int,
       sum(total)::bigint, string_agg(histogram, '') FILTER (WHERE %(with_durations)s)
FROM (
    SELECT stored.*
    FROM json_to_recordset(%(stretches)s::json) AS stretch (minutes int, since timestamptz, until timestamptz),
    LATERAL (
        SELECT start, owner, name, total, histogram FROM runs_rollup
        WHERE environment_id = %(environment)s AND measure = %(stored)s AND minutes = stretch.minutes
          AND start >= stretch.since AND start < stretch.until
          AND owner BETWEEN %(first_owner)s AND %(last_owner)s  -- which the index can tell, without the table
        OFFSET 0
    ) AS stored
    UNION ALL
    SELECT start, owner, name, total, int2send(bin) || int4send(total::int) FROM runs_delta
    WHERE environment_id = %(environment)s AND measure = %(measure)s AND start >= %(since)s AND start < %(until)s
) AS counted
-- In a subquery, or a prepared plan would cast the whole array again for every row.
WHERE ((SELECT %(owners)s::int[] IS NULL) OR owner IN (SELECT unnest(%(owners)s::int[])))
  AND ((SELECT %(names)s::text[] IS NULL) OR name IN (SELECT unnest(%(names)s::text[])))
GROUP BY 1, 2, 3
