-- Makes jobs ready or blocks them; each move is an `engine.flow.admission.Move`. The caller has locked the jobs.
-- Reads the primary key, once for each.
UPDATE engine_job
SET state = CASE WHEN move ->> 5 IS NULL THEN 'ready' ELSE 'blocked' END,
    rank = coalesce((move ->> 3)::timestamptz, rank),
    holds_slots = (move ->> 4)::boolean,
    lane = (move ->> 5)::bigint
FROM jsonb_array_elements(%(moves)s::jsonb) AS move,
     LATERAL (SELECT ctid AS place FROM engine_job WHERE run_id = move ->> 0 AND step_key = move ->> 1 OFFSET 0) AS job
WHERE engine_job.ctid = job.place
