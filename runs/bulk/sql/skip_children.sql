-- Skips each run that was invoked, at any depth, by a chain that the action replays, since it would run twice.
-- Reads the primary keys. A window and not a join, so that no estimate of a new action's size can make it quadratic.
WITH RECURSIVE eligible AS MATERIALIZED (
    SELECT run_id AS id, (SELECT coalesce(original_id, id) FROM runs_run WHERE id = item.run_id) AS chain
    FROM runs_bulkitem AS item WHERE action_id = %(action)s AND skip_reason IS NULL
), member (chain, run_id, is_own) AS (
    SELECT chain, id, true FROM eligible
    UNION
    SELECT (SELECT coalesce(original_id, id) FROM runs_run WHERE id = first.parent_id), run_id, false
    FROM member, LATERAL (SELECT parent_id FROM runs_run WHERE id = member.chain OFFSET 0) AS first
    WHERE first.parent_id IS NOT NULL  -- out here, or run_by_parent might be read whole for each
), family AS (
    SELECT run_id, is_own, bool_or(is_own) OVER (PARTITION BY chain) AS is_replayed FROM member
)
UPDATE runs_bulkitem SET skip_reason = %(reason)s
WHERE ctid = ANY(ARRAY(
    SELECT (SELECT ctid FROM runs_bulkitem WHERE action_id = %(action)s AND run_id = family.run_id)
    FROM family WHERE is_replayed AND NOT is_own
))
