-- Apart from the locking, so that it sees a run that another writer has just added. Reads the primary keys.
SELECT execution.run_id, run.status, run.function_id, execution.namespace_id, execution.is_closed, execution.transitions
FROM temporal_execution AS execution
LEFT JOIN LATERAL (SELECT status, function_id FROM runs_run WHERE id = execution.run_id LIMIT 1) AS run ON true
WHERE execution.run_id = ANY(%(ids)s::text[])
