-- The runs of a function, near one of its runs in time, whose events have that run's payload; each with the time from
-- which none was left unread. It reads fewer if the payload is large. Takes no locks. Reads run_by_function.
WITH own AS MATERIALIZED (
    SELECT payload, least(%(most)s::int, 1 + %(bytes)s::int / octet_length(payload)) AS most
    FROM events_event WHERE id = %(event)s AND payload <> '{}' AND origin = ANY(%(origins)s::text[])
), earlier AS MATERIALIZED (
    SELECT id, event_id, queued_at, replay_of_id, more_event_ids FROM runs_run
    WHERE function_id = %(function)s AND queued_at BETWEEN %(since)s AND %(queued_at)s
    ORDER BY queued_at DESC LIMIT coalesce((SELECT most FROM own), 0)
), later AS (
    SELECT id, event_id, queued_at, replay_of_id, more_event_ids FROM runs_run
    WHERE function_id = %(function)s AND queued_at > %(queued_at)s AND queued_at <= %(until)s
    ORDER BY queued_at LIMIT coalesce((SELECT most FROM own), 0)
)
SELECT (SELECT min(queued_at) FROM earlier HAVING count(*) = (SELECT most FROM own)),
       run.id, event.id, event.received_at, event.name, event.origin, event.external_id IS NOT NULL
FROM (TABLE earlier UNION ALL TABLE later) AS run,
     LATERAL (SELECT * FROM events_event WHERE id = run.event_id OFFSET 0) AS event
WHERE run.replay_of_id IS NULL AND run.more_event_ids IS NULL AND event.origin = ANY(%(origins)s::text[])
  AND event.payload = (SELECT payload FROM own)
ORDER BY event.received_at
