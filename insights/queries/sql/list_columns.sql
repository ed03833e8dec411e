-- The views' columns, with the descriptions that the migration gave them.
SELECT relname::text, obj_description(attrelid, 'pg_class'), attname::text, format_type(atttypid, NULL), col_description(attrelid, attnum)
FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
WHERE relnamespace = 'insights'::regnamespace AND relkind = 'v'
ORDER BY relname, attnum
