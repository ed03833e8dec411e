-- The latest few payloads of each name, leaving out large ones. Takes no locks. Reads event_by_name.
SELECT names.name, latest.data
FROM unnest(%(names)s::text[]) AS names (name), LATERAL (
    SELECT data FROM events_event
    WHERE environment_id = %(environment_id)s AND name = names.name AND received_at > now() - interval '30 days'
    ORDER BY received_at DESC LIMIT %(each)s
) AS latest
WHERE pg_column_size(latest.data) < 8000
