-- Locks those that exist, in the order of their ids. Reads the primary key.
SELECT FROM runs_run WHERE id = ANY(%(ids)s::text[]) ORDER BY id FOR NO KEY UPDATE
