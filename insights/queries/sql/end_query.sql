-- Ends the connection, since a request to cancel would be lost if it came between two statements.
SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND application_name = %(label)s
