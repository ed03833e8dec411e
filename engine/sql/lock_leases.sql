-- Locks runs in id order, each before its jobs. Returns the time, the catalog's revision, and the generations that
-- still hold a lease. Reads both primary keys. The state is tested last: in the join, it would tempt a plan made
-- while the queue was empty into reading all of job_leased once for each run.
SELECT clock_timestamp(), (TABLE engine_revision),
       coalesce(array_agg(generation) FILTER (WHERE state = 'leased'), '{}')
FROM (SELECT id FROM runs_run WHERE id = ANY(%(ids)s::text[]) ORDER BY id FOR NO KEY UPDATE) AS run,
     LATERAL (SELECT generation, state FROM engine_job WHERE run_id = run.id FOR NO KEY UPDATE) AS job
