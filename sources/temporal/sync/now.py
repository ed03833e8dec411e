"""For whoever cannot wait for an execution's turn. Importing this does not import the SDK."""

from sources.temporal.client import call
from sources.temporal.ids import run_id_of
from sources.temporal.models import Namespace
from sources.temporal.sql import sql


def sync_now(namespace: Namespace, workflow_id: str, temporal_run_id: str) -> str:
    """Reads and stores it, and returns its run's id. Raises `TemporalError`."""
    from sources.temporal.sync.reading import read
    from sources.temporal.sync.saving import save_readings

    save_readings(namespace, [call(namespace, lambda client: read(client, workflow_id, temporal_run_id))])
    return run_id_of(namespace.environment_id, temporal_run_id)


def hurry(*run_ids: str) -> None:
    """Those that are open are read next."""
    sql.run("hurry_executions", ids=list(run_ids))
