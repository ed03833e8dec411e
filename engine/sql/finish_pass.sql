-- The caller holds the router.
UPDATE engine_router SET routed_until = %(routed_until)s, passed_at = statement_timestamp()
WHERE environment_id = %(environment_id)s
