-- Those of these events that are not stored. Takes no locks. Reads the primary key.
SELECT unnest(%(ids)s::text[]) COLLATE "C" EXCEPT SELECT id FROM events_event WHERE id = ANY(%(ids)s::text[])
