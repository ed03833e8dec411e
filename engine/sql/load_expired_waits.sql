-- Takes no locks. Reads wait_by_deadline.
SELECT run_id, step_key, match_key IS NOT NULL FROM engine_wait
WHERE environment_id = %(environment_id)s AND expires_at <= %(until)s
ORDER BY expires_at LIMIT 1000
