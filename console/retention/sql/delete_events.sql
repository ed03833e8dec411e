-- Of these events, those that are old and that nothing names, with their outcomes. It must be one statement: the engine
-- hands an event from one of these tables to another in a transaction, so one snapshot sees it in at least one.
-- Reads an index by event of the large tables, and scans those of work in hand.
WITH unneeded AS (
    SELECT id FROM events_event WHERE id = ANY(%(ids)s::text[]) AND (received_at < %(cutoff)s) IS TRUE
    EXCEPT SELECT event_id FROM runs_run WHERE event_id = ANY(%(ids)s::text[])
    EXCEPT SELECT unnest(more_event_ids) FROM runs_run WHERE more_event_ids && %(ids)s::text[]
    EXCEPT SELECT cancel_event_id FROM runs_run WHERE cancel_event_id = ANY(%(ids)s::text[])
    EXCEPT SELECT event_id FROM runs_attempt WHERE event_id = ANY(%(ids)s::text[])
    EXCEPT SELECT event_id FROM events_inbox WHERE environment_id = %(environment)s
    EXCEPT SELECT unnest(event_ids) FROM engine_hold WHERE environment_id = %(environment)s
    EXCEPT SELECT event_id FROM engine_job WHERE event_id IS NOT NULL
), outcomes AS (
    DELETE FROM runs_outcome WHERE event_id = ANY(ARRAY(SELECT id FROM unneeded))
)
DELETE FROM events_event WHERE id = ANY(ARRAY(SELECT id FROM unneeded))
