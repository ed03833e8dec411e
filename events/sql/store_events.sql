-- Stores events with their inbox rows and wakes the router. Takes no row locks.
-- Events sent together are received a microsecond apart, so that time alone gives their order.
WITH sent AS (
    SELECT *, statement_timestamp() + (place - 1) * interval '1 microsecond' AS received_at
    FROM ROWS FROM (
        json_to_recordset(%(events)s::json) AS (
            id text, environment_id int, name text, origin text, payload text,
            external_id text, ts bigint, extras text, only_function_id int, cleaned text, webhook_id int
        )
    ) WITH ORDINALITY AS sent (
        id, environment_id, name, origin, payload, external_id, ts, extras, only_function_id, cleaned, webhook_id, place
    )
), stored AS (
    INSERT INTO events_event (
        id, environment_id, name, origin, webhook_id, external_id, received_at, ts, payload, data, extras
    )
    SELECT id, environment_id, name, origin, webhook_id, external_id, received_at,
           coalesce(ts, floor(date_part('epoch', statement_timestamp()) * 1000)::bigint),
           payload, coalesce(cleaned, payload)::jsonb, extras
    FROM sent
), queued AS (
    INSERT INTO events_inbox (environment_id, event_id, event_name, received_at, only_function_id, size)
    SELECT environment_id, id, name, received_at, only_function_id,
           octet_length(payload) + coalesce(octet_length(extras), 0)
    FROM sent
    WHERE origin <> 'edit' AND pg_current_xact_id() IS NOT NULL  -- before any item's id, which the router relies on
)
SELECT pg_notify('stepwell_inbox', '')
