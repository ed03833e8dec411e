-- Reads app_name and function_slug.
SELECT wanted.app, wanted.function, function.id
FROM unnest(%(apps)s::text[], %(functions)s::text[]) AS wanted (app, function)
JOIN runs_app AS app ON (app.environment_id, app.source, app.name) = (%(environment_id)s, %(source)s::text, wanted.app)
JOIN runs_function AS function ON (function.app_id, function.slug) = (app.id, wanted.function)
