-- Makes due the executions that are newly listed as closed, and those that a file or a removed namespace gave.
-- Skips locked ones, which a later listing covers again. Reads the primary key.
-- They are made overdue, so that they go ahead of any queue of open executions that may not have moved.
UPDATE temporal_execution AS execution
SET namespace_id = %(namespace_id)s, is_listed_closed = run_id = ANY(%(closed)s::text[]),
    due_at = now() - interval '1 day',
    is_closed = false, transitions = CASE WHEN namespace_id = %(namespace_id)s THEN transitions ELSE 0 END, state = ''
WHERE run_id = ANY(ARRAY(
    SELECT run_id FROM temporal_execution
    WHERE run_id = ANY(%(ids)s::text[]) AND CASE
        WHEN namespace_id = %(namespace_id)s THEN NOT is_listed_closed AND run_id = ANY(%(closed)s::text[])
        ELSE NOT EXISTS (SELECT FROM temporal_namespace WHERE id = namespace_id AND removed_at IS NULL)
    END
    FOR NO KEY UPDATE SKIP LOCKED
))
