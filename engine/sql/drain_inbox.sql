-- Takes the oldest items, up to a count and a size, and says whether any are left. The caller holds the router.
-- From the floor, not from a cursor, which would skip those that commit late. Reads inbox_in_order,
-- as `lock_router` does.
WITH head AS (
    SELECT place, sum(size) OVER (ORDER BY id) - size < %(bytes)s AS fits
    FROM (
        SELECT ctid AS place, id, size FROM events_inbox
        WHERE (environment_id, id) >= (%(environment_id)s::int, %(floor)s::bigint)
          AND environment_id <= %(environment_id)s::int AND error IS NULL
        ORDER BY environment_id, id LIMIT %(limit)s
    ) AS oldest
), taken AS (
    DELETE FROM events_inbox WHERE ctid = ANY(ARRAY(SELECT place FROM head WHERE fits))
    RETURNING id, event_id, event_name, received_at, only_function_id, ended_run_id
)
SELECT event_id, event_name, received_at, only_function_id, ended_run_id,
       (SELECT count(*) = %(limit)s OR NOT bool_and(fits) FROM head)
FROM taken ORDER BY id
