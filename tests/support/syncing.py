"""One step of Temporal's sync, taken by hand."""

from sources.temporal.client import call
from sources.temporal.ids import run_id_of
from sources.temporal.sync.reading import read
from sources.temporal.sync.saving import save_readings


def sync_now(namespace, workflow_id, temporal_run_id):
    """Reads and stores it, and returns its run's id."""
    save_readings(namespace, [call(namespace, lambda client: read(client, workflow_id, temporal_run_id))])
    return run_id_of(namespace.environment_id, temporal_run_id)
