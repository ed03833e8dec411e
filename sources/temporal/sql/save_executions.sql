-- The caller has locked them. An open one of a namespace is due at once, until its reader says when. Reads the primary key.
UPDATE temporal_execution AS execution
SET namespace_id = %(namespace_id)s::int, workflow_id = new.workflow_id, task_queue = new.task_queue,
    history = new.history, origin = new.origin, previous_id = new.previous_id, next_id = new.next_id,
    cancel_requested = new.cancel_requested, is_closed = new.is_closed, is_listed_closed = new.is_closed,
    is_backfill = false, transitions = new.transitions, wake_at = new.wake_at, failures = 0, error = '', checked_at = NULL,
    due_at = CASE WHEN NOT new.is_closed AND %(namespace_id)s::int IS NOT NULL THEN now() END
FROM ROWS FROM (
    json_to_recordset(%(rows)s::json) AS (
        run_id text, workflow_id text, task_queue text, origin text, previous_id text, next_id text,
        cancel_requested boolean, is_closed boolean, transitions bigint, wake_at timestamptz
    ),
    unnest(%(histories)s::bytea[])
) AS new (
    run_id, workflow_id, task_queue, origin, previous_id, next_id, cancel_requested, is_closed, transitions, wake_at, history
)
WHERE execution.run_id = new.run_id AND execution.run_id = ANY(%(ids)s::text[])
