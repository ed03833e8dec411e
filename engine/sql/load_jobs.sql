-- All but the one that only keeps an open run's slot. Takes no locks. Reads the primary key.
SELECT run_id, step_key, function_id, action, state, due_at, rank, run_rank, priority, rules, slots, throttle,
       holds_slots, generation, attempt, losses, version, races, attempt_key, event_id, content
FROM engine_job WHERE run_id = ANY(%(ids)s::text[]) AND NOT (holds_slots AND state = 'parked')
