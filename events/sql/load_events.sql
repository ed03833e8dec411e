-- Takes no locks. Reads the primary key.
SELECT id, name, external_id, ts, received_at, payload, extras FROM events_event WHERE id = ANY(%(ids)s::text[])
