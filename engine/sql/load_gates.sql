-- These gates, and some of those that are due to wake. The caller holds the gatekeeper.
-- Reads the primary key and gate_by_wake.
SELECT key, used, full_at, wake_at FROM engine_gate WHERE key = ANY(%(keys)s::bigint[])
UNION ALL
(SELECT key, used, full_at, wake_at FROM engine_gate WHERE wake_at <= %(woken_by)s::timestamptz ORDER BY wake_at LIMIT 200)
