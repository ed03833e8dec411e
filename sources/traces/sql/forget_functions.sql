-- Deletes functions, and those of their apps that have no other. The caller holds the lock of `lock_functions`.
WITH gone AS (
    DELETE FROM runs_function WHERE id = ANY(%(ids)s::int[]) RETURNING app_id
)
DELETE FROM runs_app AS app WHERE id IN (SELECT app_id FROM gone)
  AND NOT EXISTS (SELECT FROM runs_function WHERE app_id = app.id AND id <> ALL(%(ids)s::int[]))
