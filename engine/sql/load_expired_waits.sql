-- Each with whether it is a run's timeout, and whether it has yet to be offered the events that it missed.
-- Takes no locks. Reads wait_by_deadline.
SELECT run_id, step_key, cancels AND event_name IS NULL, match_key IS NULL AND event_name IS NOT NULL FROM engine_wait
WHERE environment_id = %(environment_id)s AND expires_at <= %(until)s
ORDER BY expires_at LIMIT 1000
