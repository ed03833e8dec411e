-- Skips locked ones, which are being read. Reads the primary key.
-- They are made overdue, so that they go ahead of any queue of open executions that may not have moved.
UPDATE temporal_execution SET due_at = now() - interval '1 day'
WHERE run_id = ANY(ARRAY(
    SELECT run_id FROM temporal_execution
    WHERE run_id = ANY(%(ids)s::text[]) AND checked_at IS NOT NULL
    FOR NO KEY UPDATE SKIP LOCKED
))
