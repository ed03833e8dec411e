-- Of the spans directly under these steps, moves each whose own parent has come, and is in the same step, under that.
-- The caller has locked the assemblies. Reads attempt_by_parent and the primary key.
UPDATE runs_attempt AS span SET parent_key = attributes ->> 'otel.parent_id'
WHERE run_id = ANY(%(run_ids)s::text[]) AND parent_key = ANY(%(step_keys)s::text[]) AND parent_key = (
    SELECT attributes ->> 'inngest.step.hash' FROM runs_attempt
    WHERE run_id = span.run_id AND step_key = span.attributes ->> 'otel.parent_id' LIMIT 1
)
