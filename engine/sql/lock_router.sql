-- Locks the router of the environment that has work and has waited longest, and says which work it has, and whether
-- another has any. Waits for no lock. Reads inbox_in_order, wait_unarmed and the indexes by deadline. Written with `=`,
-- the test for items would tempt a plan into reading the primary key, through every other environment's backlog.
WITH busy AS (
    SELECT * FROM (
        SELECT environment_id,
               (SELECT id FROM events_inbox
                WHERE (environment_id, id) >= (router.environment_id, %(floor)s::bigint)
                  AND environment_id <= router.environment_id AND error IS NULL
                ORDER BY environment_id, id LIMIT 1) IS NOT NULL AS has_items,
               (SELECT min(since) FROM engine_wait
                WHERE environment_id = router.environment_id AND match_key IS NULL AND event_name IS NOT NULL)
                   IS NOT NULL AS has_unarmed,
               (SELECT due_at FROM engine_deadline WHERE environment_id = router.environment_id)
                   <= statement_timestamp() AS has_due
        FROM engine_router AS router OFFSET 0
    ) AS work
    WHERE has_items OR has_unarmed OR has_due
)
SELECT environment_id, routed_until, cancelled_until, statement_timestamp(), has_unarmed, has_due,
       (SELECT count(*) > 1 FROM busy)
FROM busy JOIN engine_router AS router USING (environment_id)
ORDER BY passed_at NULLS FIRST
LIMIT 1
FOR NO KEY UPDATE OF router SKIP LOCKED
