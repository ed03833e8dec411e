-- Reads the primary keys.
INSERT INTO runs_importedrun (import_id, run_id)
SELECT %(import_id)s::text, id FROM runs_run WHERE id = ANY(%(run_ids)s::text[]) ORDER BY id
ON CONFLICT DO NOTHING
