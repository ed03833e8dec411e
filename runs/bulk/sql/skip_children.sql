-- Skips each run that was invoked, at any depth, by a chain that the action replays, since it would run twice.
-- Reads the primary keys and run_by_original, by lookups alone, so that no estimate of a new action's size matters.
WITH RECURSIVE above (place, chain, is_own) AS (
    SELECT ctid, (SELECT coalesce(original_id, id) FROM runs_run WHERE id = item.run_id), true
    FROM runs_bulkitem AS item WHERE action_id = %(action)s AND skip_reason IS NULL AND has_kin
    UNION
    SELECT place, (SELECT coalesce(original_id, id) FROM runs_run WHERE id = first.parent_id), false
    FROM above, LATERAL (SELECT parent_id FROM runs_run WHERE id = above.chain OFFSET 0) AS first
    WHERE first.parent_id IS NOT NULL  -- out here, or run_by_parent might be read whole for each
)
UPDATE runs_bulkitem SET skip_reason = %(reason)s
WHERE ctid = ANY(ARRAY(
    SELECT place FROM above WHERE NOT is_own AND (
        SELECT true FROM (SELECT above.chain AS id UNION ALL SELECT id FROM runs_run WHERE original_id = above.chain) AS member
        WHERE (SELECT skip_reason IS NULL FROM runs_bulkitem WHERE action_id = %(action)s AND run_id = member.id)
        LIMIT 1
    )
))
