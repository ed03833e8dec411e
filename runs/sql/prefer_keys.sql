-- For the rest of the transaction. A plan made while a table was small would scan it once for each of a run's steps.
SELECT set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true)
