-- A wait is offered every event since the step before it ended. So none can go that came after an unarmed wait began, or
-- after the last step of a run that may be about to report one. Reads wait_unarmed, run_by_status and the attempts' key.
SELECT least(
    %(cutoff)s::timestamptz,
    (SELECT min(since) FROM engine_wait
     WHERE environment_id = %(environment)s AND match_key IS NULL AND event_name IS NOT NULL),
    (SELECT min(greatest(started_at, (SELECT max(ended_at) FROM runs_attempt WHERE run_id = run.id AND position IS NOT NULL)))
     FROM runs_run AS run
     WHERE environment_id = %(environment)s AND status IN ('running', 'retrying') AND queued_at < %(cutoff)s
       AND source = 'engine' AND NOT is_sample)
)
