-- Takes no locks. Reads the primary key.
SELECT event_name, paths FROM engine_waitshape
WHERE environment_id = %(environment_id)s AND event_name = ANY(%(names)s::text[])
