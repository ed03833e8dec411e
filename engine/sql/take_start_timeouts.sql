-- Drops the start timeouts that have passed, and says whether each run is late: it has not started, and no pause is the
-- cause. One that a resume has just begun again is left. The caller has locked the runs. Reads the primary keys.
DELETE FROM engine_wait AS wait
WHERE ctid = ANY(ARRAY(
    SELECT (SELECT ctid FROM engine_wait WHERE run_id = late.id AND step_key = %(timeout_key)s)
    FROM unnest(%(ids)s::text[]) AS late (id)
)) AND expires_at + interval '0' <= statement_timestamp()
RETURNING run_id, (
    SELECT started_at IS NULL AND (SELECT paused_at IS NULL FROM runs_function WHERE id = run.function_id)
           AND (SELECT state <> 'held' FROM engine_job WHERE run_id = run.id AND step_key = '')
    FROM runs_run AS run WHERE id = wait.run_id
)
