-- Notes which spans are in tasks' runs, each given as [trace, span id, run, step key, prefix of its children's keys],
-- and moves there all that the traces' runs hold beneath them. Gives the numbers moved, and the tasks they published.
-- The caller has locked the assemblies. Reads attempt_by_parent and the primary keys.
WITH RECURSIVE beneath (trace_id, span_id, run_id, step_key, prefix, parent_key, place) AS (
    SELECT (one ->> 0) COLLATE "C", (one ->> 1) COLLATE "C", one ->> 2, (one ->> 3) COLLATE "C", one ->> 4,
           NULL::text COLLATE "C", NULL::tid
    FROM jsonb_array_elements(%(spans)s::jsonb) AS one
    UNION  -- which also ends a cycle
    SELECT trace_id, child.step_key, run_id, prefix || child.step_key, prefix, beneath.step_key, child.ctid
    FROM beneath, LATERAL (
        SELECT step_key, ctid FROM runs_attempt WHERE run_id = beneath.trace_id AND parent_key = beneath.span_id OFFSET 0
    ) AS child
), noted AS (
    INSERT INTO traces_taskspan (trace_id, span_id, run_id, step_key)
    SELECT trace_id, span_id, run_id, step_key FROM beneath
    ON CONFLICT DO NOTHING
), moved AS (
    UPDATE runs_attempt AS attempt
    SET run_id = beneath.run_id, step_key = beneath.step_key, parent_key = beneath.parent_key,
        child_run_id = nullif(child_run_id, beneath.run_id)
    FROM beneath WHERE attempt.ctid = beneath.place
    RETURNING beneath.trace_id, attempt.run_id, attempt.child_run_id
)
SELECT trace_id, run_id, count(*), array_remove(array_agg(DISTINCT child_run_id), NULL) FROM moved GROUP BY 1, 2
