-- The one clock that every process goes by, and the revision of the function catalog.
SELECT clock_timestamp(), (SELECT coalesce(sum(revision), 0) FROM runs_app)
