-- The caller has locked them. Reads the primary keys.
SELECT assembly.*, run.function_id, run.event_id, run.ended_at IS NOT NULL AND NOT run.incomplete,
       run.incomplete IS TRUE, num_nonnulls(run.input_tokens, run.output_tokens) > 0,
       (SELECT true FROM traces_taskspan WHERE trace_id = wanted.id LIMIT 1) IS NOT NULL
FROM jsonb_array_elements_text(%(ids)s::jsonb) AS wanted (id)
CROSS JOIN LATERAL (
    SELECT id, environment_id, source, external_id, is_task, span_count, heard_at, due_at
    FROM traces_assembly WHERE id = wanted.id OFFSET 0
) AS assembly
LEFT JOIN LATERAL (SELECT * FROM runs_run WHERE id = wanted.id OFFSET 0) AS run ON true
