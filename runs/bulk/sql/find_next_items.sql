-- The next items after the one reached, skipped ones included. It may run on into another action's: bounded by the
-- action, a new one would be taken for small, and sorted whole for every chunk. Reads the primary key.
SELECT action_id = %(action)s, run_id, skip_reason IS NULL FROM runs_bulkitem
WHERE (action_id, run_id) > (%(action)s, %(reached)s)
ORDER BY action_id, run_id
LIMIT %(most)s
