-- Locks the router of the environment that has work and has waited longest, and says which work it has.
-- Waits for no lock. Reads inbox_in_order, wait_unarmed and wait_by_deadline.
SELECT environment_id, routed_until, statement_timestamp(), has_unarmed, has_expired
FROM engine_router AS router, LATERAL (
    SELECT (SELECT id FROM events_inbox WHERE environment_id = router.environment_id AND error IS NULL
            ORDER BY id LIMIT 1) IS NOT NULL AS has_items,
           (SELECT min(since) FROM engine_wait WHERE environment_id = router.environment_id AND match_key IS NULL)
               IS NOT NULL AS has_unarmed,
           (SELECT min(expires_at) FROM engine_wait WHERE environment_id = router.environment_id)
               <= statement_timestamp() AS has_expired
    OFFSET 0
) AS work
WHERE has_items OR has_unarmed OR has_expired
ORDER BY passed_at NULLS FIRST
LIMIT 1
FOR NO KEY UPDATE OF router SKIP LOCKED
