-- Of a chunk's runs, those that may have been dealt with since the draft. One without kin is its own chain.
-- Reads one stretch of the primary key, run_by_original and the dismissals' primary key.
SELECT run_id FROM runs_bulkitem
WHERE action_id = %(action)s AND run_id BETWEEN %(first)s AND %(last)s AND has_kin AND skip_reason IS NULL
UNION ALL
SELECT chain_id FROM runs_remedy WHERE chain_id = ANY(%(ids)s::text[])
