-- Moves open runs from one open status to another. The caller has locked them. Reads the primary key.
UPDATE runs_run AS run SET status = new.status, started_at = new.started_at
FROM json_to_recordset(%(runs)s::json) AS new (id text, status text, started_at timestamptz)
WHERE run.id = new.id AND run.id = ANY(%(ids)s::text[])
