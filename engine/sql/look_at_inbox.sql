-- The first item from the floor on, even one that is set aside, since any engine may take that back in; and the
-- oldest transaction that is still running. Then the last id given, and a transaction id taken after that, or 0 if
-- nothing has come. Whoever adds an item has its own transaction id before the item has an id.
-- Takes no locks. Reads the primary key.
SELECT (SELECT min(id) FROM events_inbox WHERE id >= %(floor)s), pg_snapshot_xmin(pg_current_snapshot())::text::bigint,
       last_value, CASE WHEN last_value > %(floor)s THEN pg_current_xact_id()::text::bigint ELSE 0 END
FROM events_inbox_id_seq
