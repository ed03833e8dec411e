-- Writes outcomes, and marks the events that were duplicates. The caller holds the router.
WITH saved AS (
    INSERT INTO runs_outcome SELECT * FROM json_populate_recordset(NULL::runs_outcome, %(outcomes)s::json)
    RETURNING event_id, kind
)
UPDATE events_event SET duplicate = true WHERE id = ANY(ARRAY(SELECT event_id FROM saved WHERE kind = 'duplicate'))
