"""Why a cron did not run, a backlog grows or an app has stopped, and everything that needs attention."""
