-- Of these locked runs, those whose whole chain can go: its ledger is read from all its runs. It must come after the
-- statement that locked them, so that it sees a replay made just before. Reads the primary keys, run_by_original,
-- attempt_by_child, bulk_unended and the environment's inbox.
WITH member AS MATERIALIZED (
    SELECT id, coalesce(original_id, id) AS chain, parent_id FROM runs_run
    WHERE id = ANY(%(chains)s::text[]) OR original_id = ANY(%(chains)s::text[])
), caller AS (
    SELECT id AS child, parent_id AS id FROM member WHERE parent_id IS NOT NULL
    UNION ALL
    SELECT child_run_id, run_id FROM runs_attempt WHERE child_run_id = ANY(%(ids)s::text[])
), needed AS (
    (SELECT id FROM member EXCEPT SELECT unnest(%(ids)s::text[]))
    UNION ALL
    SELECT child FROM caller WHERE (SELECT ended_at IS NULL FROM runs_run WHERE id = caller.id)
    UNION ALL
    -- The router has yet to hear of its end, or it still holds a slot.
    (SELECT id FROM member INTERSECT SELECT ended_run_id FROM events_inbox WHERE environment_id = %(environment)s)
    UNION ALL
    SELECT run_id FROM engine_job WHERE run_id = ANY(%(ids)s::text[])
    UNION ALL
    SELECT item.run_id FROM runs_bulkaction AS action, LATERAL (
        SELECT run_id FROM runs_bulkitem WHERE action_id = action.id AND run_id = ANY(%(ids)s::text[]) OFFSET 0
    ) AS item
    WHERE action.environment_id = %(environment)s AND action.ended_at IS NULL
)
SELECT id, chain FROM member WHERE chain NOT IN (SELECT chain FROM member WHERE id IN (SELECT id FROM needed))
