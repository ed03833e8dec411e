-- Takes no locks. Reads wait_by_key; the `+ 0` keeps the planner off the indexes that begin with the environment.
SELECT run_id, step_key, environment_id, since, expires_at, event_name, condition, cancels, match_key,
       (SELECT event_id FROM runs_run WHERE id = run_id)
FROM engine_wait WHERE match_key = ANY(%(keys)s::bigint[]) AND environment_id + 0 = %(environment_id)s
