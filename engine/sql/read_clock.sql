-- The one clock that every process goes by, and the revision of the function catalog.
SELECT clock_timestamp(), (TABLE engine_revision)
