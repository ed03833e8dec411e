-- Each is given as [id, time]. The caller has locked them. Reads the primary key.
UPDATE traces_assembly AS assembly SET due_at = (one ->> 1)::timestamptz
FROM jsonb_array_elements(%(times)s::jsonb) AS one,
     LATERAL (SELECT ctid AS place FROM traces_assembly WHERE id = one ->> 0 OFFSET 0) AS found
WHERE assembly.ctid = found.place
