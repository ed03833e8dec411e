-- Keeps functions from being forgotten until this transaction ends, and sets it up for its statements. These look rows
-- up by key, and their plans outlive the statistics: one made while a table was small would scan it for ever after.
SELECT set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true),
       pg_advisory_xact_lock_shared(hashtext('stepwell trace functions'))
