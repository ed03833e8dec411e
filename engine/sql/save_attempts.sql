-- The caller has locked the runs. Reads the primary key.
INSERT INTO runs_attempt SELECT * FROM json_populate_recordset(NULL::runs_attempt, %(attempts)s::json)
ON CONFLICT (run_id, step_key, number) DO UPDATE
SET kind = excluded.kind, status = excluded.status, latest = excluded.latest, started_at = excluded.started_at,
    ended_at = excluded.ended_at, duration_ms = excluded.duration_ms, wake_at = excluded.wake_at,
    position = excluded.position, input = excluded.input, output = excluded.output, error = excluded.error,
    error_type = excluded.error_type, error_message = excluded.error_message, event_id = excluded.event_id,
    is_bare = excluded.is_bare,
    -- Metadata may have given it a usage since it was loaded.
    model = coalesce(runs_attempt.model, excluded.model), reply_id = coalesce(runs_attempt.reply_id, excluded.reply_id),
    input_tokens = coalesce(runs_attempt.input_tokens, excluded.input_tokens),
    output_tokens = coalesce(runs_attempt.output_tokens, excluded.output_tokens)
