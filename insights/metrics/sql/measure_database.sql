-- The database's size, and whether a worker has made its queue there yet. Reads no table.
SELECT pg_database_size(current_database()), to_regclass('pgmq.q_celery') IS NOT NULL
