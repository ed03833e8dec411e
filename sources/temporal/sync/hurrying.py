"""For whoever cannot wait for an execution's turn. Importing this does not import the SDK."""

from sources.temporal.sql import sql


def hurry(*run_ids: str) -> None:
    """Those that are open are read next."""
    sql.run("hurry_executions", ids=list(run_ids))
