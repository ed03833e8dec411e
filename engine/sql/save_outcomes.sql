-- Writes outcomes, and marks the events that were duplicates. An event that was held gets its outcome again.
-- The caller holds the router. Reads both primary keys.
WITH saved AS (
    INSERT INTO runs_outcome SELECT * FROM json_populate_recordset(NULL::runs_outcome, %(outcomes)s::json)
    ON CONFLICT (event_id, function_id) DO UPDATE
    SET kind = excluded.kind, detail = excluded.detail, run_id = excluded.run_id
    RETURNING event_id, kind
)
UPDATE events_event SET duplicate = true WHERE id = ANY(ARRAY(SELECT event_id FROM saved WHERE kind = 'duplicate'))
