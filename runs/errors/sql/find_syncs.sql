-- For each app and time, the last sync before it that succeeded. Reads the index on a sync's app.
SELECT (
    SELECT max(created_at) FROM runs_sync
    WHERE app_id = seen.app AND created_at <= seen.moment AND error = '' AND NOT is_removal
)
FROM unnest(%(apps)s::int[], %(moments)s::timestamptz[]) WITH ORDINALITY AS seen (app, moment, place)
ORDER BY place
