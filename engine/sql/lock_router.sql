-- Locks the router of the environment that has work and has waited longest. Waits for no lock.
-- Reads inbox_in_order, wait_unarmed and wait_by_deadline.
SELECT environment_id, routed_until, statement_timestamp()
FROM engine_router AS router
WHERE (SELECT id FROM events_inbox WHERE environment_id = router.environment_id ORDER BY id LIMIT 1) IS NOT NULL
   OR (SELECT min(since) FROM engine_wait
       WHERE environment_id = router.environment_id AND match_key IS NULL) IS NOT NULL
   OR (SELECT min(expires_at) FROM engine_wait WHERE environment_id = router.environment_id) <= statement_timestamp()
ORDER BY passed_at NULLS FIRST
LIMIT 1
FOR NO KEY UPDATE SKIP LOCKED
