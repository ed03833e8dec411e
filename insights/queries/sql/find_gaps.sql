-- Each way in which a query by this role would not be confined, or could not run. Reads only the catalogues.
WITH asked AS (SELECT oid AS role FROM pg_roles WHERE rolname = %(role)s),
     owner AS (SELECT oid FROM pg_roles WHERE rolname = %(owner)s AND NOT rolsuper AND NOT rolbypassrls)
SELECT 'its roles do not exist' WHERE NOT EXISTS (SELECT FROM asked, owner)
UNION ALL
SELECT 'it may not make roles for environments' WHERE NOT EXISTS (
    SELECT FROM pg_proc
    WHERE proname = 'admit_reader' AND pronamespace = to_regnamespace('insights_admin')
      AND has_function_privilege(oid, 'EXECUTE') AND has_schema_privilege(pronamespace, 'USAGE')
)
UNION ALL
SELECT 'the view ' || relname || ' is not set up' FROM pg_class, asked, owner
WHERE relnamespace = 'insights'::regnamespace
  AND (relowner <> owner.oid OR NOT has_table_privilege(asked.role, pg_class.oid, 'SELECT'))
UNION ALL
SELECT 'the table ' || relname || ' lacks its row security' FROM pg_class, owner
WHERE pg_class.oid = ANY (%(tables)s::text[]::regclass[]) AND NOT (
    relrowsecurity AND NOT pg_has_role(owner.oid, relowner, 'USAGE') AND EXISTS (
        SELECT FROM pg_policy WHERE polrelid = pg_class.oid AND polname = 'insights' AND owner.oid = ANY (polroles)
    )
)
UNION ALL
SELECT 'a query would have ' || privilege || ' on ' || object FROM asked, LATERAL (
{withheld}
) AS withheld WHERE is_held
