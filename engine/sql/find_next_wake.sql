-- Takes no locks. Reads gate_by_wake.
SELECT (SELECT wake_at FROM engine_gate WHERE wake_at IS NOT NULL ORDER BY wake_at LIMIT 1)
