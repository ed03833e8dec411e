-- Some of an environment's runs that hold a slot of a gate: those with a call in flight, those that hold it for as
-- long as they are open, and those at the head of one function's queues.
-- Takes no locks. Reads job_leased, job_run_slot and job_queued.
SELECT run_id FROM (
    SELECT run_id, function_id, slots, holds_slots FROM engine_job WHERE state = 'leased'
    UNION ALL
    (SELECT run_id, function_id, slots, holds_slots FROM engine_job
     WHERE step_key = 'slot:run' AND slots = ARRAY[%(gate)s::bigint] LIMIT 100)
    UNION ALL
    (SELECT run_id, function_id, slots, holds_slots FROM engine_job
     WHERE function_id = %(function)s AND state IN ('fresh', 'ready') ORDER BY state, rank LIMIT 1000)
) AS job
WHERE holds_slots AND %(gate)s::bigint = ANY(slots) AND function_id = ANY(ARRAY(
    SELECT own.id FROM runs_function AS own JOIN runs_app AS app ON app.id = own.app_id
    WHERE app.environment_id = %(environment)s
))
GROUP BY run_id ORDER BY run_id LIMIT %(most)s::int
