-- Takes the deferrals of runs that have ended. The caller holds the router. Reads the primary key.
DELETE FROM engine_deferral WHERE run_id = ANY(%(ids)s::text[]) RETURNING payload
