-- Deletes runs and events that turned out not to be, and takes them out of the rollups, as no other delete does. The
-- setting lasts until the transaction ends. The caller has locked the assemblies. Reads the primary keys.
WITH runs AS (
    DELETE FROM runs_run WHERE id = ANY(%(run_ids)s::text[])
), events AS (
    DELETE FROM events_event WHERE id = ANY(%(event_ids)s::text[])
)
SELECT set_config('stepwell.retracting', 'on', true)
