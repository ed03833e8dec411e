-- Copies saved results into new runs, each given as [new run, old run, step, position]. A copy has no times, tokens or
-- event, so nothing that counts steps counts it again. The caller has locked the old runs. Reads the primary key.
INSERT INTO runs_attempt (
    run_id, step_key, number, latest, position, kept_from_id, environment_id, function_id, follows, name, kind, status,
    input, output, error, error_type, error_message, is_bare, child_run_id, reply_id
)
SELECT kept ->> 0, step_key, 1, true, (kept ->> 3)::int, coalesce(kept_from_id, run_id), environment_id, function_id,
       follows, name, kind, status, input, output, error, error_type, error_message, is_bare, child_run_id, reply_id
FROM jsonb_array_elements(%(steps)s::jsonb) AS kept,
     LATERAL (SELECT * FROM runs_attempt WHERE run_id = kept ->> 1 AND step_key = kept ->> 2 AND latest OFFSET 0) AS step
