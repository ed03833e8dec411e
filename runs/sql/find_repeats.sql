-- Among an environment's latest runs, those that share their function and their payload with another; each with the
-- time from which none was left unread. Takes no locks. Reads run_by_time.
WITH latest AS MATERIALIZED (
    SELECT id, function_id, event_id, queued_at, replay_of_id, more_event_ids FROM runs_run
    WHERE environment_id = %(environment)s AND queued_at >= %(since)s
    ORDER BY queued_at DESC LIMIT %(most)s::int
), marked AS (
    SELECT run.function_id, run.id AS run_id, event.*, count(*) OVER (PARTITION BY run.function_id, event.digest) AS copies
    FROM latest AS run, LATERAL (
        SELECT hashtextextended(payload, 0) AS digest, id, received_at, name, origin, external_id IS NOT NULL AS has_id
        FROM events_event
        WHERE id = run.event_id AND origin = ANY(%(origins)s::text[]) AND octet_length(payload) <= %(bytes)s
          AND payload <> '{}'
        OFFSET 0
    ) AS event
    WHERE run.replay_of_id IS NULL AND run.more_event_ids IS NULL
)
SELECT function_id, digest, (SELECT min(queued_at) FROM latest HAVING count(*) = %(most)s::int),
       run_id, id, received_at, name, origin, has_id
FROM marked WHERE copies > 1
ORDER BY received_at
