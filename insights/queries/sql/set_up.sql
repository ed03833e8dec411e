-- Turns on Stepwell's Insights. Run it as a superuser, in Stepwell's database. It is safe to run again.
--
-- In this database only, it takes from PUBLIC the other schemas, the system catalogues, and the built-in functions that
-- lock, notify, change settings or read the server's state. Every role that exists now keeps them, through the role
-- {others}. A role that you make later needs: GRANT {others} TO that_role;
-- It also turns on row security for five tables. That hides no row from your roles, but one that runs pg_dump must
-- own those tables or have BYPASSRLS.
--
-- Each query logs in with a password, as a role of its environment. Unless pg_hba.conf lets every role do that, add this
-- line to it, after the one for Stepwell's own role and before any other that matches, and reload PostgreSQL:
--     {login_rule}
DO $set_up$
DECLARE
    item record;
    keepers text;
BEGIN
    SET LOCAL search_path = pg_catalog, pg_temp;
    SET LOCAL lock_timeout = '3s';
    IF current_database() <> {database} THEN
        RAISE 'Run this in the database %.', {database};
    END IF;
    IF current_setting('is_superuser') <> 'on' THEN
        RAISE 'Run this as a superuser.';
    END IF;

    FOR item IN SELECT name FROM unnest(ARRAY['{owner}', '{readers}', '{others}']) AS name WHERE to_regrole(name) IS NULL LOOP
        EXECUTE format('CREATE ROLE %I NOLOGIN', item.name);
    END LOOP;
    GRANT {owner} TO {user};

    -- A role that does not inherit needs grants of its own. The predefined ones cover later backup and monitoring roles.
    keepers := '{others}, pg_database_owner, pg_monitor, pg_read_all_data';
    FOR item IN SELECT * FROM pg_roles WHERE NOT rolsuper AND rolname !~ '^pg_|^stepwell_[0-9]+_(owner|others|readers|reader_[0-9]+)$' LOOP
        IF NOT item.rolinherit THEN
            keepers := format('%s, %I', keepers, item.rolname);
        ELSIF NOT pg_has_role(item.oid, '{others}', 'USAGE') THEN
            EXECUTE format('GRANT {others} TO %I', item.rolname);
        END IF;
    END LOOP;
    FOR item IN SELECT * FROM (VALUES ('public'::name)) AS asked (role), LATERAL (
{withheld}
    ) AS withheld WHERE is_held LOOP
        EXECUTE format('REVOKE %s ON %s FROM PUBLIC', item.privilege, item.object);
        EXECUTE format('GRANT %s ON %s TO %s', item.privilege, item.object, keepers);
    END LOOP;

    -- The views read as their owner, to whom row security shows only the environment of the role that logged in.
    FOR item IN SELECT oid::regclass AS name, relrowsecurity FROM pg_class WHERE oid = ANY ({tables}::regclass[]) LOOP
        EXECUTE format('GRANT SELECT ON %s TO {owner}', item.name);
        IF NOT item.relrowsecurity THEN
            EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', item.name);
        END IF;
    END LOOP;
    FOR item IN SELECT relname FROM pg_class WHERE relnamespace = 'insights'::regnamespace AND relkind = 'v' LOOP
        EXECUTE format('ALTER VIEW insights.%1$I OWNER TO {owner}; GRANT SELECT ON insights.%1$I TO {readers}', item.relname);
    END LOOP;
    GRANT USAGE, CREATE ON SCHEMA insights TO {owner};
    GRANT USAGE ON SCHEMA insights TO {readers};
    GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA insights_private TO PUBLIC;
    EXECUTE format('GRANT CONNECT ON DATABASE %I TO {readers}', current_database());

    -- Under row security only leakproof comparisons use an index. These reveal no value, but are not marked so.
    FOR item IN SELECT oid::regprocedure AS name FROM pg_proc WHERE pronamespace = 'pg_catalog'::regnamespace
        AND proname ~ '^(timestamptz_(eq|lt|le|gt|ge)_(date|timestamp)|(date|timestamp)_(eq|lt|le|gt|ge)_timestamptz)$' LOOP
        EXECUTE format('ALTER FUNCTION %s LEAKPROOF', item.name);
    END LOOP;

    -- Lets Stepwell make this one kind of role, for each environment, and end its queries.
    DROP SCHEMA IF EXISTS insights_admin CASCADE;
    CREATE SCHEMA insights_admin;
    CREATE FUNCTION insights_admin.admit_reader(environment int, password text) RETURNS void
    LANGUAGE plpgsql STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $admit$
    DECLARE
        reader text := '{reader_prefix}' || environment;
    BEGIN
        IF to_regrole(reader) IS NULL THEN
            EXECUTE format('CREATE ROLE %I IN ROLE {readers}', reader);
        END IF;
        EXECUTE format($role$
            ALTER ROLE %1$I LOGIN CONNECTION LIMIT {connections} PASSWORD %2$L;
            ALTER ROLE %1$I SET default_transaction_read_only = on;
            ALTER ROLE %1$I SET statement_timeout = {milliseconds};
            ALTER ROLE %1$I SET temp_file_limit = {kilobytes};
            ALTER ROLE %1$I SET log_min_messages = fatal;
            GRANT %1$I TO %3$I
        $role$, reader, password, {user_name});
    END $admit$;
    REVOKE ALL ON FUNCTION insights_admin.admit_reader FROM PUBLIC;
    GRANT USAGE ON SCHEMA insights_admin TO {user};
    GRANT EXECUTE ON FUNCTION insights_admin.admit_reader TO {user};
END $set_up$;
