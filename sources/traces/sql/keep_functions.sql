-- Keeps functions from being forgotten until this transaction ends: `lock_functions` waits for it.
SELECT pg_advisory_xact_lock_shared(hashtext('stepwell trace functions'))
