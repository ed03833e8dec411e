-- What runs' steps add up to, and the step that speaks for each: a task's last try, else the earliest span that has no
-- parent. A settled run that has neither takes the earliest whose parent is missing. Each is given as [id, is settled].
-- The caller has locked the assemblies. Reads the primary key and attempt_by_child.
SELECT wanted.id, spans, failures, began_at, ended_at, has_tokens, least_function, greatest_function, head.*, publisher.*
FROM (SELECT one ->> 0 AS id, (one -> 1)::boolean AS is_settled FROM jsonb_array_elements(%(runs)s::jsonb) AS one) AS wanted
CROSS JOIN LATERAL (
    SELECT count(*), count(*) FILTER (WHERE status = 'failed' AND latest), min(started_at), max(ended_at),
           bool_or(num_nonnulls(input_tokens, output_tokens) > 0), min(function_id), max(function_id),
           array_agg(ctid) FILTER (WHERE parent_key IS NULL AND latest), min(ctid)
    FROM runs_attempt WHERE run_id = wanted.id
) AS whole (spans, failures, began_at, ended_at, has_tokens, least_function, greatest_function, roots, any_step)
CROSS JOIN LATERAL (
    SELECT step_key, parent_key IS NULL, name, status, error, error_type, error_message,
           attributes #>> '{otel.resource,service.name}',
           (attributes - '{otel.resource,otel.scope,otel.kind,otel.events,otel.links}'::text[])::text
    FROM runs_attempt WHERE ctid = CASE
        WHEN cardinality(roots) = 1 THEN roots[1]
        WHEN roots IS NULL AND NOT wanted.is_settled THEN any_step  -- none speaks for it yet
        ELSE (
            SELECT ctid FROM runs_attempt AS span WHERE run_id = wanted.id AND latest
            ORDER BY step_key <> %(tries)s, parent_key IS NOT NULL, CASE WHEN wanted.is_settled THEN (
                SELECT true FROM runs_attempt WHERE run_id = wanted.id AND step_key = span.parent_key LIMIT 1
            ) END NULLS FIRST, started_at, step_key
            LIMIT 1
        )
    END OFFSET 0
) AS head
LEFT JOIN LATERAL (
    SELECT run_id, started_at FROM runs_attempt WHERE child_run_id = wanted.id ORDER BY started_at, run_id LIMIT 1
) AS publisher ON true
