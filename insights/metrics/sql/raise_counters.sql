-- Raises counters and never lowers one. Writes in the primary key's order, so two scrapes cannot deadlock.
INSERT INTO metrics_counters AS shown (function_id, environment_id, app, function, completed, failed, cancelled, steps)
SELECT id, %(environment)s, app, function, completed, failed, cancelled, steps
FROM json_to_recordset(%(counters)s::json)
    AS given (id int, app text, function text, completed bigint, failed bigint, cancelled bigint, steps bigint)
ORDER BY id
ON CONFLICT (function_id) DO UPDATE
SET completed = greatest(shown.completed, excluded.completed), failed = greatest(shown.failed, excluded.failed),
    cancelled = greatest(shown.cancelled, excluded.cancelled), steps = greatest(shown.steps, excluded.steps)
