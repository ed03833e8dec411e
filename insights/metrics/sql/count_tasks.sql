-- The tasks in the built-in broker that no worker holds. Reads its index on the time of visibility.
SELECT count(*) FROM pgmq.q_celery WHERE vt <= statement_timestamp()
