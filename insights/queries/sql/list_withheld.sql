-- What PostgreSQL may give every role, and a query must not have, with whether the role in `asked` holds it.
SELECT 'USAGE' AS privilege, 'SCHEMA ' || quote_ident(nspname) AS object, has_schema_privilege(asked.role, oid, 'USAGE') AS is_held
FROM pg_namespace WHERE nspname !~ '^(insights$|pg_)'
UNION ALL
SELECT 'SELECT', 'TABLE pg_catalog.' || relname, has_table_privilege(asked.role, oid, 'SELECT')
FROM pg_class WHERE relnamespace = 'pg_catalog'::regnamespace AND relkind IN ('r', 'v')
UNION ALL
SELECT 'SELECT (' || attname || ')', 'TABLE pg_catalog.pg_subscription', has_column_privilege(asked.role, attrelid, attnum, 'SELECT')
FROM pg_attribute WHERE attrelid = 'pg_subscription'::regclass AND attacl IS NOT NULL
UNION ALL
-- By rule and not by list, so that what a later PostgreSQL adds is withheld too: whatever has side effects, reads the
-- server's state or runs SQL from a string.
SELECT 'EXECUTE', 'FUNCTION ' || oid::regprocedure, has_function_privilege(asked.role, oid, 'EXECUTE')
FROM pg_proc
WHERE pronamespace = 'pg_catalog'::regnamespace AND prokind = 'f'
  AND (provolatile = 'v' OR prosecdef OR provolatile = 's' AND (
      proname ^@ 'pg_' OR proname ^@ 'txid_' OR proname = 'current_setting' OR strpos(proname, '_to_xml') > 0
  ))
  AND NOT 'internal'::regtype = ANY (proargtypes) AND prorettype <> 'trigger'::regtype
  AND proname NOT IN (
      'random', 'random_normal', 'gen_random_uuid', 'uuidv4', 'uuidv7', 'array_sample', 'array_shuffle', 'clock_timestamp',
      'timeofday', 'pg_sleep', 'pg_typeof', 'pg_column_size', 'pg_input_is_valid'
  )
