-- What runs' steps add up to, and the step that speaks for each: a task's last try, else the earliest span that has no
-- parent. A settled run that has neither takes the earliest whose parent is missing. Each is given as [id, is settled].
-- The caller has locked the assemblies. Reads the primary key and attempt_by_child.
SELECT wanted.id, whole.*, head.*, publisher.*
FROM (SELECT one ->> 0 AS id, (one -> 1)::boolean AS is_settled FROM jsonb_array_elements(%(runs)s::jsonb) AS one) AS wanted
CROSS JOIN LATERAL (
    SELECT count(*) AS spans, count(*) FILTER (WHERE status = 'failed' AND latest), min(started_at), max(ended_at),
           bool_or(num_nonnulls(input_tokens, output_tokens) > 0), min(function_id), max(function_id)
    FROM runs_attempt WHERE run_id = wanted.id
) AS whole
CROSS JOIN LATERAL (
    SELECT step_key, parent_key IS NULL, name, status, error, error_type, error_message,
           attributes #>> '{otel.resource,service.name}',
           (attributes - '{otel.resource,otel.scope,otel.kind,otel.events,otel.links}'::text[])::text
    FROM runs_attempt WHERE ctid = (
        SELECT ctid FROM runs_attempt AS span WHERE run_id = wanted.id AND latest
        ORDER BY step_key <> %(tries)s, parent_key IS NOT NULL, CASE WHEN wanted.is_settled THEN (
            SELECT true FROM runs_attempt WHERE run_id = wanted.id AND step_key = span.parent_key LIMIT 1
        ) END NULLS FIRST, started_at, step_key
        LIMIT 1
    ) OFFSET 0
) AS head
LEFT JOIN LATERAL (
    SELECT run_id, started_at FROM runs_attempt WHERE child_run_id = wanted.id ORDER BY started_at, run_id LIMIT 1
) AS publisher ON true
