-- An environment's bulk replays take turns by the chunk: a parent's and its child's share no row to lock.
-- The recursive checks that follow are estimated so high that a server with JIT would compile them for each chunk.
SELECT pg_advisory_xact_lock(hashtext('stepwell bulk replay'), %(environment)s::int), set_config('jit', 'off', true)
