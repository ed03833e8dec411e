-- Takes no locks. Reads wait_by_key; the `+ 0` keeps the planner off the indexes that begin with the environment.
SELECT run_id, step_key, event_name, condition, since, expires_at, cancels, match_key,
       (SELECT event_id FROM runs_run WHERE id = run_id)
FROM engine_wait WHERE match_key = ANY(%(keys)s::bigint[]) AND environment_id + 0 = %(environment_id)s
