-- Has every engine reload an app's functions, and look at once for the jobs that this lets go. Locks the app.
WITH raised AS (UPDATE runs_app SET revision = revision + 1 WHERE id = %(app)s)
SELECT pg_notify('stepwell_jobs', '')
