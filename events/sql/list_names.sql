-- The names received that contain a text, in order. Takes no locks. Skips through event_by_name, one descent a name.
WITH RECURSIVE names AS (
    (SELECT name FROM events_event WHERE environment_id = %(environment_id)s ORDER BY name LIMIT 1)
    UNION ALL
    SELECT (
        SELECT name FROM events_event WHERE environment_id = %(environment_id)s AND name > names.name
        ORDER BY name LIMIT 1
    )
    FROM names WHERE name IS NOT NULL
)
SELECT name FROM names WHERE strpos(lower(name), lower(%(part)s)) > 0 LIMIT %(limit)s
