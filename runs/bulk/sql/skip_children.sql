-- Skips each run whose parent's chain the action replays, since it would run twice. Reads the primary keys.
-- A window and not a join, so that no estimate of a new action's size can make it quadratic.
WITH eligible AS MATERIALIZED (
    SELECT run.*
    FROM runs_bulkitem AS item,
         LATERAL (SELECT id, parent_id, original_id FROM runs_run WHERE id = item.run_id OFFSET 0) AS run
    WHERE item.action_id = %(action)s AND item.skip_reason IS NULL
), family AS (
    SELECT child_id, bool_or(child_id IS NULL) OVER (PARTITION BY chain) AS is_replayed
    FROM (
        SELECT coalesce(original_id, id), NULL FROM eligible
        UNION ALL
        SELECT (SELECT coalesce(original_id, id) FROM runs_run WHERE id = eligible.parent_id), id
        FROM eligible WHERE parent_id IS NOT NULL
    ) AS member (chain, child_id)
)
UPDATE runs_bulkitem SET skip_reason = %(reason)s
WHERE ctid = ANY(ARRAY(
    SELECT (SELECT ctid FROM runs_bulkitem WHERE action_id = %(action)s AND run_id = family.child_id)
    FROM family WHERE is_replayed AND child_id IS NOT NULL
))
