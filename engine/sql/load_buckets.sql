-- The caller holds the router. Reads the primary key.
SELECT digest, full_at, run_id FROM engine_bucket WHERE digest = ANY(%(digests)s::text[])
