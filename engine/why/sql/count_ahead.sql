-- The blocked jobs that will pass a gate before one job does: those of its own lane, and those of the lanes with which
-- that takes turns. Each count stops at `most`. Takes no locks. Reads job_blocked and lane_by_gate.
WITH own AS MATERIALIZED (
    SELECT count(*) AS ahead FROM (
        SELECT FROM engine_job WHERE lane = %(lane)s AND run_rank >= %(head)s AND run_rank < %(run_rank)s
        ORDER BY run_rank LIMIT %(most)s::int
    ) AS job
)
SELECT ahead, (
    SELECT count(*) FROM (
        SELECT FROM (
            SELECT id, head, turn FROM engine_lane
            WHERE gate = %(gate)s AND id <> %(lane)s
              AND turn < CASE WHEN ahead = 0 THEN %(turn)s::timestamptz ELSE 'infinity' END
            ORDER BY turn LIMIT %(most)s::int
        ) AS other, LATERAL (
            SELECT FROM engine_job WHERE lane = other.id AND run_rank >= other.head
            ORDER BY run_rank LIMIT ahead + (other.turn < %(turn)s::timestamptz)::int
        ) AS job
        LIMIT %(most)s::int - ahead
    ) AS jobs
)
FROM own
