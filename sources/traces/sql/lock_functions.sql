-- Waits for every writer of spans, any of which may be about to use a function that has no runs.
SELECT pg_advisory_xact_lock(hashtext('stepwell trace functions'))
