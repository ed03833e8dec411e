-- Totals runs' tokens, after clearing the usage of steps that only repeat another's: those around a span that has
-- tokens, those that pass on a reply which an earlier step had, and those that a rerun kept.
-- The caller has locked the runs. Reads primary keys.
WITH RECURSIVE reported AS MATERIALIZED (
    SELECT ctid AS place, run_id, step_key, number, parent_key, ended_at, kept_from_id, reply_id, model, input_tokens,
           output_tokens
    FROM runs_attempt
    WHERE run_id = ANY(%(ids)s::text[]) AND num_nonnulls(model, input_tokens, output_tokens, reply_id) > 0
), around (run_id, step_key) AS (
    SELECT run_id, parent_key FROM reported WHERE parent_key <> step_key AND num_nonnulls(input_tokens, output_tokens) > 0
    UNION  -- which also ends a cycle
    SELECT around.run_id, above.parent_key
    FROM around, LATERAL (
        SELECT parent_key FROM runs_attempt WHERE run_id = around.run_id AND step_key = around.step_key LIMIT 1
    ) AS above
    WHERE above.parent_key IS NOT NULL
), told AS (
    -- A step that was kept, or that is around the call, has no tokens but was still the first to have the reply.
    SELECT *, around.step_key IS NOT NULL AS is_around, row_number() OVER (
        PARTITION BY run_id, reply_id ORDER BY kept_from_id IS NULL, parent_key IS NULL, ended_at, step_key, number
    ) AS telling
    FROM reported FULL JOIN around USING (run_id, step_key)  -- the one kind that is never a nested loop
    WHERE around.step_key IS NULL OR parent_key IS NULL
), counted AS (
    SELECT * FROM told WHERE kept_from_id IS NULL AND NOT is_around AND (reply_id IS NULL OR telling = 1)
), cleared AS (
    UPDATE runs_attempt SET model = NULL, input_tokens = NULL, output_tokens = NULL
    WHERE ctid = ANY(ARRAY(
        SELECT place FROM reported WHERE num_nonnulls(model, input_tokens, output_tokens) > 0 EXCEPT SELECT place FROM counted
    ))
)
UPDATE runs_run AS run SET input_tokens = total.input_tokens, output_tokens = total.output_tokens
FROM (
    SELECT run_id, sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens
    FROM (
        SELECT run_id, input_tokens, output_tokens FROM counted
        UNION ALL
        SELECT unnest(%(ids)s::text[]), NULL, NULL  -- so that a run with none left loses its total
    ) AS parts
    GROUP BY run_id
) AS total
WHERE run.id = total.run_id AND run.id = ANY(%(ids)s::text[])
  AND (run.input_tokens, run.output_tokens) IS DISTINCT FROM (total.input_tokens, total.output_tokens)
