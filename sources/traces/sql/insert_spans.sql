-- The caller has locked the assemblies. Of spans that share an id but differ, the same one wins in any order.
-- Reads the primary key.
INSERT INTO runs_attempt AS attempt (
    run_id, step_key, number, latest, kind, environment_id, function_id, parent_key, name, status, started_at, ended_at,
    duration_ms, attributes, error, error_type, error_message, model, input_tokens, output_tokens, reply_id, child_run_id
)
SELECT
    run_id, step_key, 1, true, kind, environment_id, function_id, parent_key, name, status, started_at, ended_at,
    duration_ms, attributes, error, error_type, error_message, model, input_tokens, output_tokens, reply_id, child_run_id
FROM jsonb_to_recordset(%(spans)s::jsonb) AS span (
    run_id text, step_key text, kind text, environment_id int, function_id int,
    parent_key text, name text, status text, started_at timestamptz, ended_at timestamptz,
    duration_ms float8, attributes jsonb, error text, error_type text, error_message text, model text,
    input_tokens bigint, output_tokens bigint, reply_id text, child_run_id text
)
ON CONFLICT (run_id, step_key, number) DO UPDATE SET (
    parent_key, name, status, started_at, ended_at, duration_ms, attributes, error, error_type, error_message, model,
    input_tokens, output_tokens, reply_id, child_run_id
) = (
    excluded.parent_key, excluded.name, excluded.status, excluded.started_at, excluded.ended_at, excluded.duration_ms,
    excluded.attributes, excluded.error, excluded.error_type, excluded.error_message, excluded.model,
    excluded.input_tokens, excluded.output_tokens, excluded.reply_id, excluded.child_run_id
)
WHERE attempt.kind = 'span' AND (
    excluded.ended_at, excluded.started_at, excluded.status, excluded.name, excluded.attributes,
    coalesce(excluded.error, ''), coalesce(excluded.parent_key, '')
) > (
    attempt.ended_at, attempt.started_at, attempt.status, attempt.name, attempt.attributes,
    coalesce(attempt.error, ''), coalesce(attempt.parent_key, '')
)
