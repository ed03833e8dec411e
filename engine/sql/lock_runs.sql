-- Locks runs in id order, and says whether each has started. Reads the primary key.
SELECT id, started_at IS NOT NULL FROM runs_run WHERE id = ANY(%(ids)s::text[]) ORDER BY id FOR NO KEY UPDATE
