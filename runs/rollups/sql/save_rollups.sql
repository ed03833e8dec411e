-- Overwrites rollups, each given as an array in the order of `take_deltas`, and drops those that have come to nothing.
-- The caller holds the compaction lock. Reads the primary key, once for each.
WITH given AS (
    SELECT (one ->> 0)::int AS environment_id, one ->> 1 AS measure, (one ->> 2)::int AS minutes,
           (one ->> 3)::timestamptz AS start, (one ->> 4)::int AS owner, one ->> 5 AS name,
           (one ->> 6)::bigint AS total, decode(one ->> 7, 'hex') AS histogram
    FROM jsonb_array_elements(%(rollups)s::jsonb) AS one
), dropped AS (
    DELETE FROM runs_rollup WHERE ctid = ANY(ARRAY(
        SELECT (
            SELECT ctid FROM runs_rollup AS one
            WHERE (one.environment_id, one.measure, one.minutes, one.start, one.owner, one.name)
                = (given.environment_id, given.measure, given.minutes, given.start, given.owner, given.name)
        )
        FROM given WHERE total = 0 AND histogram IS NULL
    ))
)
INSERT INTO runs_rollup (environment_id, measure, minutes, start, owner, name, total, histogram)
SELECT * FROM given WHERE total <> 0 OR histogram IS NOT NULL
ORDER BY 1, 2, 3, 4  -- so that what is read together lies together
ON CONFLICT (environment_id, measure, minutes, start, owner, name)
DO UPDATE SET total = excluded.total, histogram = excluded.histogram
