-- For each group, the runs that are backing off after it. Reads failure_retrying, and the runs' primary key.
SELECT error_group, count(DISTINCT run_id)
FROM runs_failure
WHERE environment_id = %(environment)s AND NOT is_final AND function_id = ANY(%(functions)s::int[])
  AND (
      SELECT status = 'retrying' AND queued_at < %(until)s FROM runs_run WHERE id = run_id
  )
GROUP BY error_group
