-- Takes no locks. The embedded server names its cluster so.
SELECT insights_private.role_prefix(), salt, current_database()::text,
       (SELECT nspname::text FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE pg_class.oid = 'runs_run'::regclass),
       current_user::text, current_setting('is_superuser')::bool,
       current_setting('cluster_name') ~ '^stepwell-[0-9a-f]+-[0-9a-f]+$', inet_client_addr()::text
FROM insights_private.salt
