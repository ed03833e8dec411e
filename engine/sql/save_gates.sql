-- Writes gates and lanes, and forgets those with nothing left to know. The caller holds the gatekeeper.
-- Reads the primary keys.
WITH gates AS (
    INSERT INTO engine_gate SELECT * FROM json_populate_recordset(NULL::engine_gate, %(gates)s::json)
    ON CONFLICT (key) DO UPDATE SET used = excluded.used, full_at = excluded.full_at, wake_at = excluded.wake_at
), lanes AS (
    INSERT INTO engine_lane SELECT * FROM json_populate_recordset(NULL::engine_lane, %(lanes)s::json)
    ON CONFLICT (id) DO UPDATE
    SET gate = excluded.gate, turn = excluded.turn, head = excluded.head, priority = excluded.priority,
        served_at = excluded.served_at
), idle AS (
    DELETE FROM engine_gate WHERE key = ANY(%(idle_gates)s::bigint[])
)
DELETE FROM engine_lane WHERE id = ANY(%(empty_lanes)s::bigint[])
