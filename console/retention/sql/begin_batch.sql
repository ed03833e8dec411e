-- For the rest of the transaction. Each plan is made afresh, since the tables shrink faster than their statistics.
-- A lock is given up on before PostgreSQL would look for a deadlock, so retention is always the one that yields.
SELECT set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true),
       set_config('plan_cache_mode', 'force_custom_plan', true), set_config('lock_timeout', '300ms', true), now()
