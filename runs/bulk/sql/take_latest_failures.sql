-- Puts a chain's latest failure in the place of the run that was chosen, which lacks the results that were saved since,
-- and any correction to its payload. Reads the primary keys and run_by_original.
WITH later AS MATERIALIZED (
    SELECT item.ctid AS place, failure.id
    FROM runs_bulkitem AS item,
    LATERAL (SELECT coalesce(original_id, id) AS chain, queued_at FROM runs_run WHERE id = item.run_id OFFSET 0) AS chosen,
    LATERAL (
        SELECT id FROM (SELECT id, status, queued_at FROM runs_run WHERE original_id = chosen.chain OFFSET 0) AS replay
        WHERE status = 'failed' AND queued_at > chosen.queued_at ORDER BY queued_at DESC, id DESC LIMIT 1
    ) AS failure
    WHERE item.action_id = %(action)s AND item.skip_reason IS NULL AND item.has_kin
), dropped AS (
    DELETE FROM runs_bulkitem WHERE ctid = ANY(ARRAY(SELECT place FROM later))
)
INSERT INTO runs_bulkitem (action_id, run_id, has_kin) SELECT %(action)s, id, true FROM later ON CONFLICT DO NOTHING
