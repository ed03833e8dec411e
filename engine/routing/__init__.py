"""Drains the inbox: starts runs, resumes waits and announces the runs that ended."""
