-- Totals runs' tokens, after clearing the usage of steps that only repeat another's: those around a span that has
-- tokens, those that pass on a reply which an earlier step had, and those that a rerun kept.
-- The caller has locked the runs. Reads primary keys.
WITH RECURSIVE reported AS MATERIALIZED (
    SELECT run_id, step_key, number, parent_key, ended_at, kept_from_id, reply_id, input_tokens, output_tokens
    FROM runs_attempt
    WHERE run_id = ANY(%(ids)s::text[]) AND num_nonnulls(model, input_tokens, output_tokens) > 0
), around (run_id, step_key) AS (
    SELECT run_id, parent_key FROM reported WHERE parent_key <> step_key AND num_nonnulls(input_tokens, output_tokens) > 0
    UNION  -- which also ends a cycle
    SELECT around.run_id, above.parent_key
    FROM around, LATERAL (
        SELECT parent_key FROM runs_attempt WHERE run_id = around.run_id AND step_key = around.step_key LIMIT 1
    ) AS above
    WHERE above.parent_key IS NOT NULL
), innermost AS (
    SELECT *, row_number() OVER (
        PARTITION BY run_id, reply_id, input_tokens, output_tokens ORDER BY ended_at, step_key, number
    ) AS telling
    FROM reported
    WHERE kept_from_id IS NULL
      AND (run_id, step_key) IN (SELECT run_id, step_key FROM reported EXCEPT SELECT run_id, step_key FROM around)
), counted AS (
    SELECT * FROM innermost WHERE reply_id IS NULL OR telling = 1
), cleared AS (
    UPDATE runs_attempt AS attempt SET model = NULL, input_tokens = NULL, output_tokens = NULL, reply_id = NULL
    FROM (SELECT run_id, step_key, number FROM reported EXCEPT SELECT run_id, step_key, number FROM counted) AS repeat
    WHERE attempt.run_id = ANY(%(ids)s::text[])
      AND (attempt.run_id, attempt.step_key, attempt.number) = (repeat.run_id, repeat.step_key, repeat.number)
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
