-- Blocks jobs in their lanes, holds them or lets them be claimed, and says where their queues now begin.
-- The caller has locked the jobs. Reads the primary key, once for each.
WITH moved AS (
    UPDATE engine_job
    SET state = CASE WHEN move.lane IS NOT NULL THEN 'blocked' WHEN move.is_held THEN 'held'
                     WHEN version < 0 AND attempt = 0 AND losses = 0 THEN 'fresh' ELSE 'ready' END,
        rank = coalesce(move.rank, engine_job.rank),
        rules = coalesce(move.rules, engine_job.rules),
        holds_slots = move.holds_slots,
        lane = move.lane
    FROM json_to_recordset(%(moves)s::json)
             AS move (run_id text, step_key text, rank timestamptz, rules bigint, holds_slots bool, lane bigint, is_held bool),
         LATERAL (SELECT ctid AS place FROM engine_job WHERE run_id = move.run_id AND step_key = move.step_key OFFSET 0) AS job
    WHERE engine_job.ctid = job.place
    RETURNING function_id, state, engine_job.rank
)
SELECT function_id, state, min(rank) FROM moved GROUP BY function_id, state
