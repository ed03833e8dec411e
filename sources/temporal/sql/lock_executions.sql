-- Locks them in the order of their ids, after their runs. Reads the primary key.
SELECT FROM temporal_execution WHERE run_id = ANY(%(ids)s::text[]) ORDER BY run_id FOR NO KEY UPDATE
