-- Moves these runs' spans that lack a parent under the step that their call was for, or else that was executing at the
-- time. The caller has locked the assemblies. Reads the primary key.
WITH lost AS MATERIALIZED (
    SELECT run_id, step_key, started_at + (ended_at - started_at) / 2 AS middle,
           split_part(attributes ->> 'inngest.traceparent', '-', 3) AS called
    FROM runs_attempt AS span
    WHERE run_id = ANY(%(ids)s::text[]) AND kind = 'span' AND NOT attributes ? 'inngest.step.hash'
      AND (SELECT true FROM runs_attempt WHERE run_id = span.run_id AND step_key = span.parent_key LIMIT 1) IS NULL
), placed AS (
    SELECT DISTINCT ON (lost.run_id, lost.step_key) lost.run_id, lost.step_key, step.step_key AS parent_key
    FROM lost JOIN runs_attempt AS step ON step.run_id = lost.run_id AND step.kind IN ('run', 'ai')
    WHERE left(step.step_key, 16) = called OR middle BETWEEN step.started_at AND step.ended_at
    ORDER BY lost.run_id, lost.step_key, left(step.step_key, 16) = called DESC, step.started_at DESC
)
UPDATE runs_attempt AS span SET parent_key = placed.parent_key
FROM placed WHERE (span.run_id, span.step_key) = (placed.run_id, placed.step_key)
