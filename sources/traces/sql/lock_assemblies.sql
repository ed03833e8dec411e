-- Locks assemblies in the order of their ids, making those that are new. Reads the primary key.
INSERT INTO traces_assembly AS assembly (id, external_id, is_task, span_count, environment_id, source, heard_at)
SELECT one ->> 0, one ->> 1, (one -> 2)::boolean, (one -> 3)::bigint, %(environment_id)s, %(source)s, now()
FROM jsonb_array_elements(%(arrivals)s::jsonb) AS one
ORDER BY (one ->> 0) COLLATE "C"
ON CONFLICT (id) DO UPDATE SET span_count = assembly.span_count + excluded.span_count, heard_at = excluded.heard_at
