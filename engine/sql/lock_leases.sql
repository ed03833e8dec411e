-- Locks runs in id order, each before its jobs. Returns the time, the catalog's revision, the generations that still
-- hold a lease, and those whose run has ended. Reads both primary keys. The state is tested last: in the
-- join, it would tempt a plan made while the queue was empty into reading all of job_leased once for each run.
SELECT clock_timestamp(), (TABLE engine_revision),
       coalesce(array_agg(generation) FILTER (WHERE state = 'leased'), '{}'),
       coalesce(array_agg(generation) FILTER (WHERE ended_at IS NOT NULL), '{}')
FROM (SELECT id, ended_at FROM runs_run WHERE id = ANY(%(ids)s::text[]) ORDER BY id FOR NO KEY UPDATE) AS run,
     LATERAL (SELECT generation, state FROM engine_job WHERE run_id = run.id FOR NO KEY UPDATE) AS job
