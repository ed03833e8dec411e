-- Locks no row that exists. Reads the primary key.
INSERT INTO temporal_execution (run_id, workflow_id, temporal_run_id, is_listed_closed, namespace_id, is_backfill, due_at)
SELECT one ->> 0, one ->> 1, one ->> 2, (one ->> 3)::boolean, %(namespace_id)s::int, %(is_backfill)s,
       CASE WHEN %(is_due)s THEN now() END
FROM json_array_elements(%(rows)s::json) AS one
ORDER BY 1
ON CONFLICT (run_id) DO NOTHING
