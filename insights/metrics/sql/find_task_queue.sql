-- A row, if a worker has made its queue in the database yet. Reads no table.
SELECT true WHERE to_regclass('pgmq.q_celery') IS NOT NULL
