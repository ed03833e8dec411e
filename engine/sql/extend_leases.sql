-- Waits for no lock: a job that is locked is being saved or cancelled, and the next renewal will reach it.
-- Reads job_leased.
UPDATE engine_job SET leased_until = statement_timestamp() + %(lease)s
WHERE ctid = ANY(ARRAY(
    SELECT ctid FROM engine_job
    WHERE state = 'leased' AND generation = ANY(%(generations)s::bigint[])
    FOR NO KEY UPDATE SKIP LOCKED
))
RETURNING generation
