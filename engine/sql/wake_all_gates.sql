-- Wakes every gate at which a lane waits. The caller holds the gatekeeper.
WITH noted AS (UPDATE engine_gatekeeper SET revision = %(revision)s WHERE id = 1)
UPDATE engine_gate SET wake_at = %(now)s WHERE key = ANY(ARRAY(SELECT DISTINCT gate FROM engine_lane))
