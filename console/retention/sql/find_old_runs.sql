-- The next runs that ended before the cutoff, each with its chain. Takes no locks. Reads run_by_end.
SELECT ended_at, id, coalesce(original_id, id) FROM runs_run
WHERE environment_id = %(environment)s AND ended_at < %(cutoff)s
  AND ended_at >= %(after)s AND (ended_at > %(after)s OR id > %(after_id)s)
ORDER BY ended_at, id LIMIT %(limit)s
