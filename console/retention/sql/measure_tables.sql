-- Each table's size with its indexes, and its estimated number of rows. It reads the sizes of files, and no rows.
SELECT name, pg_total_relation_size(oid), greatest(reltuples, 0)::bigint
FROM unnest(%(tables)s::text[]) AS name JOIN pg_class ON oid = name::regclass
