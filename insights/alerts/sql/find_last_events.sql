-- When an event of each name last came. Reads event_by_name, once for each.
SELECT wanted, (SELECT max(received_at) FROM events_event WHERE environment_id = %(environment)s AND name = wanted)
FROM unnest(%(names)s::text[]) AS wanted
