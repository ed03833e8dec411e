-- These holds, and some of those that are due. The caller holds the router. Reads the primary key and hold_by_deadline.
SELECT digest, environment_id, function_id, is_batch, opened_at, due_at, ts, size, event_ids, callers
FROM engine_hold
WHERE digest = ANY(%(digests)s::text[] || ARRAY(
    SELECT digest FROM engine_hold
    WHERE environment_id = %(environment_id)s AND due_at <= %(due_by)s::timestamptz
    ORDER BY due_at LIMIT 200
))
ORDER BY due_at
