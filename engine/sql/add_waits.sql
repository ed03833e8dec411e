-- Adds waits, unarmed, and wakes the router to arm them. The caller has locked or just created their runs.
WITH added AS (
    INSERT INTO engine_wait SELECT * FROM json_populate_recordset(NULL::engine_wait, %(waits)s::json)
)
SELECT pg_notify('stepwell_inbox', '')
