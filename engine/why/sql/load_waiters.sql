-- Those of these steps, given as [run, step], that wait for an event, newest first; each with the events that resumed
-- its run before it began, as the latest of each name. Takes no locks. Reads the primary keys.
SELECT wait.run_id, wait.step_key, wait.environment_id, wait.since, wait.expires_at, wait.event_name, wait.condition, false,
       (SELECT name FROM runs_attempt WHERE run_id = run.id AND step_key = wait.step_key AND latest),
       run.function_id, (SELECT key FROM runs_function WHERE id = run.function_id), coalesce(run.original_id, run.id),
       run.event_id || run.more_event_ids, coalesce(used.names, '{}'), coalesce(used.times, '{}')
FROM json_array_elements(%(steps)s::json) AS step,
     LATERAL (SELECT * FROM engine_wait WHERE run_id = step ->> 0 AND step_key = step ->> 1 OFFSET 0) AS wait,
     LATERAL (SELECT * FROM runs_run WHERE id = wait.run_id OFFSET 0) AS run,
     LATERAL (
         SELECT array_agg(name) AS names, array_agg(received_at) AS times FROM (
             SELECT event.name, max(event.received_at) AS received_at
             FROM runs_attempt AS own, LATERAL (
                 -- A result that a rerun kept has its event in the run where it happened.
                 SELECT name, received_at FROM events_event WHERE id = coalesce(own.event_id, (
                     SELECT event_id FROM runs_attempt WHERE run_id = own.kept_from_id AND step_key = own.step_key AND latest
                 )) OFFSET 0
             ) AS event
             WHERE own.run_id = run.id AND own.kind = 'wait' AND (own.ended_at <= wait.since OR own.kept_from_id > '')
             GROUP BY event.name
         ) AS by_name
     ) AS used
WHERE wait.event_name IS NOT NULL AND NOT wait.cancels
  AND (SELECT octet_length(payload) FROM events_event WHERE id = run.event_id) <= %(bytes)s
ORDER BY wait.since DESC
