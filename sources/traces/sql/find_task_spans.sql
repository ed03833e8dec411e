-- Of these spans, each given as [trace, span id], those that are in a task's run. Reads the primary key.
SELECT found.* FROM jsonb_array_elements(%(spans)s::jsonb) AS one, LATERAL (
    SELECT trace_id, span_id, run_id, step_key, (SELECT external_id FROM traces_assembly WHERE id = run_id)
    FROM traces_taskspan WHERE trace_id = one ->> 0 AND span_id = one ->> 1 OFFSET 0
) AS found
