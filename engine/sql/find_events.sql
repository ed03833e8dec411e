-- Those of these events that are stored. Takes no locks. Reads the primary key.
SELECT id FROM events_event WHERE id = ANY(%(ids)s::text[])
