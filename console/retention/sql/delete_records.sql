-- Some old ticks, syncs and bulk actions, and the number of rows. Each address keeps the last good and the last other
-- sync from before the cutoff: they say how it stands, and which deploy a failure followed.
-- Reads tick_once, bulk_by_time, the items' primary key and the environment's syncs.
WITH ticks AS (
    DELETE FROM runs_tick WHERE id = ANY(ARRAY(
        SELECT tick.id FROM runs_function AS function JOIN runs_app AS app ON app.id = function.app_id, LATERAL (
            SELECT id FROM runs_tick WHERE function_id = function.id AND due_at < %(cutoff)s OFFSET 0
        ) AS tick
        WHERE app.environment_id = %(environment)s LIMIT %(limit)s
    )) RETURNING 1
), syncs AS (
    DELETE FROM runs_sync WHERE id = ANY(ARRAY(
        SELECT id FROM (
            SELECT id, row_number() OVER (PARTITION BY url, app_id, error = '' AND NOT is_removal ORDER BY id DESC) AS place
            FROM runs_sync WHERE environment_id = %(environment)s AND checked_at < %(cutoff)s
        ) AS old WHERE place > 1 LIMIT %(limit)s
    )) RETURNING 1
), old_action AS MATERIALIZED (
    SELECT id FROM runs_bulkaction
    WHERE environment_id = %(environment)s AND started_at < %(cutoff)s AND ended_at < %(cutoff)s
    ORDER BY started_at LIMIT 100
), items AS (
    DELETE FROM runs_bulkitem WHERE ctid = ANY(ARRAY(
        SELECT ctid FROM runs_bulkitem WHERE action_id = ANY(ARRAY(SELECT id FROM old_action)) LIMIT %(limit)s
    )) RETURNING 1
), actions AS (
    DELETE FROM runs_bulkaction WHERE id = ANY(ARRAY(
        SELECT id FROM old_action WHERE (SELECT true FROM runs_bulkitem WHERE action_id = old_action.id LIMIT 1) IS NULL
    )) RETURNING 1
)
SELECT count(*) FROM (TABLE ticks UNION ALL TABLE syncs UNION ALL TABLE items UNION ALL TABLE actions) AS deleted
