-- Each way in which a query by this role would not be confined, or could not run. Reads only the catalogues.
WITH asked AS (SELECT oid AS role FROM pg_roles WHERE rolname = %(role)s),
     owner AS (SELECT oid FROM pg_roles WHERE rolname = %(prefix)s || 'owner' AND NOT rolsuper AND NOT rolbypassrls)
SELECT 'its roles have not been made' WHERE NOT EXISTS (SELECT FROM asked, owner)
UNION ALL
SELECT 'Stepwell may not make a role for each environment' WHERE NOT EXISTS (
    SELECT FROM pg_proc JOIN pg_roles ON pg_roles.oid = proowner
    WHERE proname = 'admit_reader' AND pronamespace = to_regnamespace('insights_admin')
      AND rolsuper AND strpos(prosrc, %(prefix)s) > 0 AND has_function_privilege(pg_proc.oid, 'EXECUTE')
)
UNION ALL
SELECT 'comparisons with dates could use no index' FROM pg_proc WHERE proname = 'timestamptz_gt_date' AND NOT proleakproof
UNION ALL
SELECT 'the view ' || relname || ' is not set up' FROM pg_class, asked, owner
WHERE relnamespace = 'insights'::regnamespace AND relkind = 'v'
  AND (relowner <> owner.oid OR NOT has_table_privilege(asked.role, pg_class.oid, 'SELECT'))
UNION ALL
SELECT 'the table ' || relname || ' lacks its row security' FROM pg_class, owner
WHERE pg_class.oid = ANY (%(tables)s::text[]::regclass[]) AND NOT (
    relrowsecurity AND has_table_privilege(owner.oid, pg_class.oid, 'SELECT') AND NOT pg_has_role(owner.oid, relowner, 'USAGE')
    AND EXISTS (SELECT FROM pg_policy WHERE polrelid = pg_class.oid AND polname = 'insights')
)
UNION ALL
-- Policies add up, so another one could show a query more rows.
SELECT 'the policy ' || polname || ' on ' || polrelid::regclass || ' would widen what a query sees' FROM pg_policy, owner
WHERE polrelid = ANY (%(tables)s::text[]::regclass[]) AND polname <> 'insights' AND polpermissive AND polroles && ARRAY[0, owner.oid]
UNION ALL
SELECT 'a query would have ' || privilege || ' on ' || object FROM asked, LATERAL (
{withheld}
) AS withheld WHERE is_held
