-- The caller holds the set-up lock.
SELECT FROM insights_admin.admit_reader(%(environment)s::int, %(password)s)
