-- Takes an advisory lock for each id, in one order, before any run's row is locked.
SELECT pg_advisory_xact_lock(key)
FROM (SELECT DISTINCT hashtextextended(id, 0) AS key FROM unnest(%(ids)s::text[]) AS id ORDER BY 1 OFFSET 0) AS keys
