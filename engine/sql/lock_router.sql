-- Locks the router of the environment that has work and has waited longest, and says which work it has.
-- Waits for no lock. Reads inbox_in_order, wait_unarmed and the indexes by deadline.
SELECT environment_id, routed_until, cancelled_until, statement_timestamp(), has_unarmed, has_due
FROM engine_router AS router, LATERAL (
    SELECT (SELECT id FROM events_inbox WHERE environment_id = router.environment_id AND error IS NULL
            AND id >= %(floor)s ORDER BY id LIMIT 1) IS NOT NULL AS has_items,
           (SELECT min(since) FROM engine_wait
            WHERE environment_id = router.environment_id AND match_key IS NULL AND event_name IS NOT NULL)
               IS NOT NULL AS has_unarmed,
           (SELECT due_at FROM engine_deadline WHERE environment_id = router.environment_id)
               <= statement_timestamp() AS has_due
    OFFSET 0
) AS work
WHERE has_items OR has_unarmed OR has_due
ORDER BY passed_at NULLS FIRST
LIMIT 1
FOR NO KEY UPDATE OF router SKIP LOCKED
