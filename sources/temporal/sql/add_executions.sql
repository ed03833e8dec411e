-- Locks no row that exists. Reads the primary key.
-- They are made overdue, so that they go ahead of any queue of open executions that may not have moved.
INSERT INTO temporal_execution (
    run_id, workflow_id, temporal_run_id, is_listed_closed, is_backfill, listed_bytes, namespace_id, due_at
)
SELECT *, %(namespace_id)s::int, CASE WHEN %(namespace_id)s::int IS NOT NULL THEN now() - interval '1 day' END
FROM json_to_recordset(%(rows)s::json) AS new (
    run_id text, workflow_id text, temporal_run_id text, is_listed_closed boolean, is_backfill boolean, listed_bytes bigint
)
ORDER BY run_id
ON CONFLICT (run_id) DO NOTHING
