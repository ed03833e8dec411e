-- Tells steps which runs they started, each as [run, step, child]. The caller has locked the runs.
-- Reads the primary key, once for each.
UPDATE runs_attempt SET child_run_id = link ->> 2
FROM jsonb_array_elements(%(links)s::jsonb) AS link,
     LATERAL (SELECT ctid AS place FROM runs_attempt WHERE run_id = link ->> 0 AND step_key = link ->> 1 OFFSET 0) AS step
WHERE runs_attempt.ctid = step.place
