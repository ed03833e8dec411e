-- Writes holds, and drops those that have started their runs. The caller holds the router. Reads the primary key.
WITH dropped AS (
    DELETE FROM engine_hold WHERE digest = ANY(%(ended)s::text[])
)
INSERT INTO engine_hold SELECT * FROM json_populate_recordset(NULL::engine_hold, %(holds)s::json)
ON CONFLICT (digest) DO UPDATE
SET opened_at = excluded.opened_at, due_at = excluded.due_at, ts = excluded.ts, size = excluded.size,
    event_ids = excluded.event_ids, callers = excluded.callers
