-- Runs with their events. Takes no locks. Reads both primary keys.
SELECT run.id, run.function_id, run.status, run.started_at,
       event.id, event.name, event.external_id, event.ts, event.received_at, event.payload, event.extras
FROM runs_run AS run
JOIN LATERAL (SELECT * FROM events_event WHERE id = run.event_id OFFSET 0) AS event ON true
WHERE run.id = ANY(%(ids)s::text[])
