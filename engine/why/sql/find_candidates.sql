-- For each stretch of one name's events: how many were read, and those nearest to what a wait demands of two fields.
-- The last column says that one resumed another chain of the same function.
-- It reads `most` events from one end, and the payloads of the first `bytes` of them. One past that has no id here.
-- Takes no locks. Reads event_by_name and attempt_by_event.
SELECT stretch.place, CASE WHEN best.nearness >= 0 THEN best.id END, best.seen, EXISTS (
    SELECT FROM (SELECT run_id, function_id FROM runs_attempt WHERE event_id = best.id LIMIT 20) AS resumed
    WHERE function_id = stretch.function
      AND (SELECT coalesce(original_id, id) FROM runs_run WHERE id = resumed.run_id) <> stretch.chain
)
FROM json_to_recordset(%(stretches)s::json) AS stretch (
    place int, function int, chain text, name text, since timestamptz, until timestamptz, is_backwards bool,
    path text[], wanted text, next_path text[], next_wanted text
), LATERAL (
    SELECT id, seen, nearness, row_number() OVER (ORDER BY nearness DESC, has_next DESC, received_at DESC) AS standing
    FROM (
        SELECT id, received_at, seen, CASE
            WHEN bytes > %(bytes)s THEN -1
            WHEN stretch.path IS NULL OR data #>> stretch.path IN (stretch.wanted, stretch.wanted || '.0') THEN 3
            WHEN lower(btrim(data #>> stretch.path)) = lower(btrim(stretch.wanted)) THEN 2
            WHEN data #> stretch.path IS NULL AND strpos(data::text, stretch.wanted) > 0 THEN 1
            ELSE 0 END AS nearness,
            CASE WHEN bytes <= %(bytes)s THEN data #>> stretch.next_path = stretch.next_wanted END IS TRUE AS has_next
        FROM (
            SELECT *, count(*) OVER () AS seen, sum(size) OVER (ROWS UNBOUNDED PRECEDING) AS bytes
            FROM (
                (SELECT id, received_at, origin, data, octet_length(payload) AS size FROM events_event
                 WHERE stretch.is_backwards AND environment_id = %(environment)s AND name = stretch.name
                   AND received_at >= stretch.since AND received_at < stretch.until
                 ORDER BY received_at DESC LIMIT %(most)s::int)
                UNION ALL
                (SELECT id, received_at, origin, data, octet_length(payload) FROM events_event
                 WHERE NOT stretch.is_backwards AND environment_id = %(environment)s AND name = stretch.name
                   AND received_at >= stretch.since AND received_at < stretch.until
                 ORDER BY received_at LIMIT %(most)s::int)
            ) AS event
            WHERE origin <> ALL(%(never_routed)s::text[])
        ) AS event
    ) AS event
    ORDER BY standing LIMIT %(best)s::int
) AS best
WHERE best.nearness > 0 OR best.standing = 1
ORDER BY stretch.place, best.standing
