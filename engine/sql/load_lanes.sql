-- The first lanes at each gate, given as [key, count], with the last that the count allows marked; and the lanes with
-- these ids. The caller holds the gatekeeper. Reads lane_by_gate and the primary key.
SELECT place = (wanted ->> 1)::int, id, function_id, rules, slots, throttle, gate, turn, head, priority, served_at
FROM json_array_elements(%(gates)s::json) AS wanted, LATERAL (
    SELECT *, row_number() OVER (ORDER BY turn) AS place
    FROM (SELECT * FROM engine_lane WHERE gate = (wanted ->> 0)::bigint ORDER BY turn LIMIT (wanted ->> 1)::int) AS first
) AS lane
UNION ALL
SELECT false, id, function_id, rules, slots, throttle, gate, turn, head, priority, served_at
FROM engine_lane WHERE id = ANY(%(ids)s::bigint[])
