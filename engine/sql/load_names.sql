-- Takes no locks. Reads the primary key.
SELECT digest, run_id FROM engine_name WHERE digest = ANY(%(digests)s::text[])
