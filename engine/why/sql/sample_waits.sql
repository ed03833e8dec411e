-- A sample of the steps that wait for an event, shared out among the names that they wait for: the oldest and the
-- newest of each. The last column says that a name has more. Takes no locks. Skips through wait_by_name.
WITH RECURSIVE every_name AS (
    (SELECT event_name AS name FROM engine_wait
     WHERE environment_id = %(environment)s AND NOT cancels AND event_name IS NOT NULL ORDER BY event_name LIMIT 1)
    UNION ALL
    SELECT (SELECT event_name FROM engine_wait
            WHERE environment_id = %(environment)s AND NOT cancels AND event_name > name ORDER BY event_name LIMIT 1)
    FROM every_name WHERE name IS NOT NULL
), names AS MATERIALIZED (
    SELECT name FROM every_name WHERE name IS NOT NULL LIMIT %(most)s::int / 2
), share AS (
    SELECT %(most)s::int / 2 / greatest(count(*), 1) AS size FROM names
)
SELECT run_id, step_key, count(*) OVER (PARTITION BY name) = 2 * size
FROM names, share, LATERAL (
    (SELECT run_id, step_key FROM engine_wait
     WHERE environment_id = %(environment)s AND NOT cancels AND event_name = name ORDER BY since LIMIT size)
    UNION
    (SELECT run_id, step_key FROM engine_wait
     WHERE environment_id = %(environment)s AND NOT cancels AND event_name = name ORDER BY since DESC LIMIT size)
) AS wait
