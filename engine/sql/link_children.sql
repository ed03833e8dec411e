-- Tells steps which runs they started, each as [run, step, child]. The caller has locked the runs, and made the children.
-- When a replay invokes again what had failed or was cancelled, the new child is a replay of the old one.
-- Reads the primary keys once for each, and run_by_original.
WITH link AS MATERIALIZED (
    SELECT one ->> 0 AS run_id, one ->> 1 AS step_key, one ->> 2 AS child_id FROM jsonb_array_elements(%(links)s::jsonb) AS one
), repeated AS (
    SELECT (SELECT ctid FROM runs_run WHERE id = link.child_id) AS place, earlier.*
    FROM link,
    LATERAL (SELECT original_id AS chain, replay_of_id FROM runs_run WHERE id = link.run_id OFFSET 0) AS parent,
    LATERAL (
        SELECT child.*
        FROM (SELECT parent.chain AS id UNION ALL SELECT id FROM runs_run WHERE original_id = parent.chain) AS member,
        LATERAL (SELECT child_run_id FROM runs_attempt WHERE run_id = member.id AND step_key = link.step_key OFFSET 0) AS step,
        LATERAL (
            SELECT id, coalesce(original_id, id) AS chain, function_id FROM runs_run
            WHERE id = step.child_run_id AND status || '' IN ('failed', 'cancelled') OFFSET 0  -- and not run_by_status
        ) AS child
        ORDER BY child.id DESC LIMIT 1
    ) AS earlier
    WHERE parent.replay_of_id IS NOT NULL  -- out here, or run_by_replay_of might be read whole for each
), chained AS (
    UPDATE runs_run AS run SET replay_of_id = repeated.id, original_id = repeated.chain
    FROM repeated WHERE run.ctid = ANY(ARRAY(SELECT place FROM repeated)) AND run.ctid = repeated.place
      AND run.function_id = repeated.function_id
)
UPDATE runs_attempt SET child_run_id = link.child_id
FROM link, LATERAL (SELECT ctid AS place FROM runs_attempt WHERE run_id = link.run_id AND step_key = link.step_key OFFSET 0) AS step
WHERE runs_attempt.ctid = step.place
