-- What each group is, and when it was first and last seen in any range. Reads failure_by_group, twice for each.
SELECT wanted, last.function_id, last.step, last.error_type, last.pattern,
       (SELECT min(failed_at) FROM runs_failure WHERE error_group = wanted), last.failed_at
FROM unnest(%(groups)s::text[]) AS wanted,
LATERAL (SELECT * FROM runs_failure WHERE error_group = wanted ORDER BY failed_at DESC LIMIT 1) AS last
WHERE last.environment_id = %(environment)s
