-- What invoked runs have come to. Takes no locks. Reads the primary key.
SELECT id, status, ended_at, output, error, cancel_reason FROM runs_run WHERE id = ANY(%(ids)s::text[])
