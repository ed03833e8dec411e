-- How far each run has come, without reading its results. Takes no locks. Reads the primary keys.
SELECT run.id, run.environment_id, run.function_id, function.slug, function.sdk,
       saved.count, saved.bytes, greatest(run.started_at, saved.ended_at),
       (SELECT json_object_agg(key, payload IS NOT NULL) FROM engine_deferral WHERE run_id = run.id)
FROM runs_run AS run, LATERAL (
    SELECT slug, (SELECT sdk FROM runs_app WHERE id = app_id) FROM runs_function WHERE id = run.function_id OFFSET 0
) AS function, LATERAL (
    SELECT count(*), coalesce(sum(coalesce(octet_length(error), octet_length(output))), 0) AS bytes,
           max(ended_at) AS ended_at
    FROM runs_attempt WHERE run_id = run.id AND position IS NOT NULL
) AS saved
WHERE run.id = ANY(%(ids)s::text[])
