-- Skips locked ones, which are being read. Reads the primary key.
UPDATE temporal_execution SET due_at = now()
WHERE run_id = ANY(ARRAY(
    SELECT run_id FROM temporal_execution
    WHERE run_id = ANY(%(ids)s::text[]) AND due_at > now() AND checked_at IS NOT NULL
    FOR NO KEY UPDATE SKIP LOCKED
))
