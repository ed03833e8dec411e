-- Adds jobs, and changes those that the caller has leased. It has locked their runs. Reads the primary key.
INSERT INTO engine_job SELECT * FROM json_populate_recordset(NULL::engine_job, %(jobs)s::json)
ON CONFLICT (run_id, step_key) DO UPDATE
SET state = excluded.state, due_at = excluded.due_at, rank = excluded.rank, rules = excluded.rules,
    slots = excluded.slots, throttle = excluded.throttle, holds_slots = excluded.holds_slots,
    attempt = excluded.attempt, losses = excluded.losses, version = excluded.version, attempt_key = excluded.attempt_key
