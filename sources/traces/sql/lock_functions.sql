-- Waits for every writer of spans, any of which may be about to use a function that has no runs.
-- New writers wait behind it, so it does not wait long.
SELECT set_config('lock_timeout', '2s', true), pg_advisory_xact_lock(hashtext('stepwell trace functions'))
