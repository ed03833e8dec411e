-- Whether an environment has work that an engine should have taken up before a time. Takes no locks.
-- Reads inbox_in_order, job_queued, job_leased and the indexes by deadline.
SELECT (SELECT due_at < %(before)s FROM engine_deadline WHERE environment_id = %(environment)s)
    OR (SELECT received_at < %(before)s FROM events_inbox
        WHERE environment_id = %(environment)s AND error IS NULL AND event_id IS NOT NULL ORDER BY id LIMIT 1)
    OR EXISTS (
        SELECT FROM unnest(%(functions)s::int[]) AS own (id), unnest('{timed,fresh,ready}'::text[]) AS queue (state),
        LATERAL (
            SELECT due_at FROM engine_job
            WHERE state IN ('timed', 'fresh', 'ready') AND function_id = own.id AND state = queue.state
            ORDER BY rank LIMIT 1
        ) AS head
        WHERE due_at < %(before)s
    )
    OR (SELECT min(leased_until) < now() FROM engine_job WHERE state = 'leased' AND function_id = ANY(%(functions)s::int[]))
