-- Seconds until the first wait expires. Takes no locks. Reads wait_by_deadline.
SELECT date_part('epoch', min((
    SELECT min(expires_at) FROM engine_wait WHERE environment_id = router.environment_id
)) - clock_timestamp())
FROM engine_router AS router
