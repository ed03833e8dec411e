-- Deletes runs with all that is theirs; triggers take their failures. The caller has locked the runs. Returns the number
-- of attempts, the events that they named, and the traces in which they had spans. Reads an index by run of each table.
WITH runs AS (
    DELETE FROM runs_run WHERE id = ANY(%(ids)s::text[]) RETURNING event_id, cancel_event_id, more_event_ids
), attempts AS (
    DELETE FROM runs_attempt WHERE run_id = ANY(%(ids)s::text[]) RETURNING event_id
), spans AS (
    DELETE FROM traces_taskspan WHERE run_id = ANY(%(ids)s::text[]) RETURNING trace_id
), executions AS (
    DELETE FROM temporal_execution WHERE run_id = ANY(%(ids)s::text[])
), imports AS (
    DELETE FROM runs_importedrun WHERE run_id = ANY(%(ids)s::text[])
), dismissals AS (
    DELETE FROM runs_dismissal WHERE chain_id = ANY(%(chains)s::text[])
), named (id) AS (
    SELECT unnest(ARRAY[event_id, cancel_event_id] || more_event_ids) FROM runs UNION SELECT event_id FROM attempts
)
SELECT (SELECT count(*) FROM attempts), ARRAY(SELECT id FROM named WHERE id IS NOT NULL),
       ARRAY(SELECT DISTINCT trace_id FROM spans)
