-- The next events that were received before the cutoff. Takes no locks. Reads event_by_time.
SELECT received_at, id FROM events_event
WHERE environment_id = %(environment)s AND received_at < %(cutoff)s
  AND received_at >= %(after)s AND (received_at > %(after)s OR id > %(after_id)s)
ORDER BY received_at, id LIMIT %(limit)s
