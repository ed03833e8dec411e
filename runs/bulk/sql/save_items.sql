-- Records what became of a chunk's items: `replays` and `skipped` are objects, by run. The caller has locked the action.
-- Reads one stretch of the primary key, and writes to no index, since each page has room for its rows' new versions.
UPDATE runs_bulkitem
SET replay_id = %(replays)s::jsonb ->> run_id, skip_reason = %(skipped)s::jsonb ->> run_id,
    is_watched = %(is_watched)s AND %(replays)s::jsonb ? run_id
WHERE action_id = %(action)s AND run_id BETWEEN %(first)s AND %(last)s
  AND (%(replays)s::jsonb ? run_id OR %(skipped)s::jsonb ? run_id)
