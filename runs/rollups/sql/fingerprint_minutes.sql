-- Hashes what each minute holds. Compaction changes the hash too. Reads the primary key, and scans the deltas.
SELECT start, sum(hashtext(concat_ws(' ', measure, owner, name, total, histogram)))::bigint
FROM (
    SELECT start, measure, owner, name, total, histogram FROM runs_rollup
    WHERE environment_id = %(environment)s AND measure IN ('ended', 'steps', 'slow_steps', 'backlog') AND minutes = 1
      AND start >= %(since)s AND start < %(until)s
    UNION ALL
    SELECT start, measure, owner, name, total, int2send(bin) FROM runs_delta
    WHERE environment_id = %(environment)s AND measure IN ('ended', 'steps', 'slow_steps')
      AND start >= %(since)s AND start < %(until)s
) AS counted
GROUP BY start
