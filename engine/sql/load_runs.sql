-- Runs, each with its deferrals and its first event. Takes no locks. Reads the primary keys.
SELECT run.more_event_ids, run.id, run.function_id, run.status, run.started_at, run.replay_of_id IS NOT NULL,
       (SELECT json_object_agg(key, payload IS NOT NULL) FROM engine_deferral WHERE run_id = run.id),
       event.id, event.name, event.external_id, event.ts, event.received_at, event.payload, event.extras
FROM runs_run AS run
JOIN LATERAL (SELECT * FROM events_event WHERE id = run.event_id OFFSET 0) AS event ON true
WHERE run.id = ANY(%(ids)s::text[])
