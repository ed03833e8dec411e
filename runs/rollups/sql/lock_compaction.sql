-- One compaction at a time, since each reads the rollups that it then overwrites. No writer or reader waits for it.
SELECT pg_advisory_xact_lock(1380928588, 1)
