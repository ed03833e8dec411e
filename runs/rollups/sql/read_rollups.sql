-- Adds up one measure over stretches of stored periods, with the deltas that are still waiting. Being one statement,
-- it counts a delta once even while that is being compacted. Reads the primary key, and scans the deltas.
-- Arrays are in subqueries, or a prepared plan would cast each again for every row.
SELECT owner, name, round(date_part('epoch', period - %(since)s) / date_part('epoch', %(width)s))::int, total, histogram
FROM (
    SELECT CASE
               -- `parts` has the part of each of the sorted `owners`.
               WHEN %(by_part)s THEN (SELECT %(parts)s::int[])[width_bucket(owner, (SELECT %(owners)s::int[]))]
               WHEN %(by_owner)s THEN owner
           END AS owner,
           CASE WHEN %(by_name)s THEN name END AS name,
           least(date_bin(%(width)s, start, %(since)s), %(last_period)s) AS period,
           sum(total)::bigint AS total, string_agg(histogram, '') FILTER (WHERE %(with_durations)s) AS histogram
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
    WHERE ((SELECT %(owners)s::int[] IS NULL) OR owner IN (SELECT unnest(%(owners)s::int[])))
      AND ((SELECT %(names)s::text[] IS NULL) OR name IN (SELECT unnest(%(names)s::text[])))
    -- An xid cannot be sorted, so the rows are hashed. A prepared plan would take them for few, and sort them.
    GROUP BY 1, 2, 3, NULL::xid
) AS added
