-- With no inbox row, so the router never sees them. An event never changes. Reads the primary key.
INSERT INTO events_event (id, environment_id, name, origin, external_id, received_at, ts, payload, data, extras, duplicate)
SELECT id, environment_id, name, 'source', external_id, received_at,
       coalesce(ts, floor(extract(epoch FROM received_at) * 1000)), payload, coalesce(cleaned, payload)::jsonb, extras,
       coalesce(duplicate, false)
FROM json_to_recordset(%(events)s::json) AS sent (
    id text, environment_id int, name text, external_id text, received_at timestamptz, ts bigint, payload text,
    cleaned text, extras text, duplicate boolean
)
ORDER BY id
ON CONFLICT (id) DO NOTHING
