-- What the router has yet to do, what it has set aside, and how long the first in line has waited. Reads inbox_in_order.
SELECT count(*) FILTER (WHERE error IS NULL), count(error), coalesce((
    SELECT greatest(0, date_part('epoch', now() - coalesce(
        received_at, (SELECT ended_at FROM runs_run WHERE id = ended_run_id)
    )))
    FROM events_inbox WHERE environment_id = %(environment)s AND error IS NULL ORDER BY id LIMIT 1
), 0)
FROM events_inbox WHERE environment_id = %(environment)s
