-- Locks the runs in the order of their ids, changed or not. Reads the primary key.
INSERT INTO runs_run AS run
SELECT * FROM json_populate_recordset(
    json_populate_record(NULL::runs_run, '{"incomplete": false, "is_edited": false, "is_sample": false}'), %(runs)s::json
)
ORDER BY id
ON CONFLICT (id) DO UPDATE SET (
    function_id, status, queued_at, scheduled_at, started_at, ended_at, duration_ms, active_ms, output, error,
    error_type, error_message, attributes, event_id, more_event_ids, failed_step, failed_step_key, cancel_reason,
    cancel_event_id, replay_of_id, original_id, parent_id, external_id, external_status, incomplete, is_edited,
    is_sample, copied_from
) = (
    excluded.function_id, excluded.status, excluded.queued_at, excluded.scheduled_at, excluded.started_at,
    excluded.ended_at, excluded.duration_ms, excluded.active_ms, excluded.output, excluded.error, excluded.error_type,
    excluded.error_message, excluded.attributes, excluded.event_id, excluded.more_event_ids, excluded.failed_step,
    excluded.failed_step_key, excluded.cancel_reason, excluded.cancel_event_id, excluded.replay_of_id,
    excluded.original_id, excluded.parent_id, excluded.external_id, excluded.external_status, excluded.incomplete,
    excluded.is_edited, excluded.is_sample, excluded.copied_from
)
WHERE (run.environment_id, run.source) = (excluded.environment_id, excluded.source)
  AND to_jsonb(run) - '{input_tokens,output_tokens}'::text[] <> to_jsonb(excluded) - '{input_tokens,output_tokens}'::text[]
RETURNING id
