-- The caller has locked the runs. Returns those that changed. Reads the primary key.
WITH saved AS (
INSERT INTO runs_attempt AS attempt
SELECT * FROM json_populate_recordset(
    json_populate_record(NULL::runs_attempt, '{"number": 1, "latest": true}'), %(attempts)s::json
)
ON CONFLICT (run_id, step_key, number) DO UPDATE SET (
    function_id, status, queued_at, started_at, ended_at, wake_at, duration_ms, output, error, error_type,
    error_message, attributes, name, kind, latest, parent_key, input, model, input_tokens, output_tokens, reply_id,
    event_id, child_run_id, kept_from_id, position, follows, is_bare
) = (
    excluded.function_id, excluded.status, excluded.queued_at, excluded.started_at, excluded.ended_at,
    excluded.wake_at, excluded.duration_ms, excluded.output, excluded.error, excluded.error_type,
    excluded.error_message, excluded.attributes, excluded.name, excluded.kind, excluded.latest, excluded.parent_key,
    excluded.input, excluded.model, excluded.input_tokens, excluded.output_tokens, excluded.reply_id,
    excluded.event_id, excluded.child_run_id, excluded.kept_from_id, excluded.position, excluded.follows,
    excluded.is_bare
)
WHERE attempt IS DISTINCT FROM excluded
RETURNING run_id
)
SELECT DISTINCT run_id FROM saved
