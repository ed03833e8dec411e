"""What an export carries of a Temporal run beyond the run itself: its raw history, and its links."""

from collections.abc import Collection

import msgspec

from events import payloads
from sources.problems import Unreadable
from sources.temporal.models import Execution


class Exported(msgspec.Struct, omit_defaults=True):
    workflow_id: str
    temporal_run_id: str
    task_queue: str
    history: bytes  # base64 in JSON, which keeps every payload's bytes
    origin: str | None = None
    previous_id: str | None = None
    next_id: str | None = None
    cancel_requested: bool = False
    is_closed: bool = False


def export_histories(run_ids: Collection[str]) -> dict[str, str]:
    """JSON text, for those of these runs that have a history."""
    rows = Execution.objects.filter(run__in=run_ids, history__isnull=False).values("run", *Exported.__struct_fields__)
    return {row.pop("run"): payloads.encode(Exported(**row)) for row in map(dict, rows)}


def read_exported(text: str) -> Exported:
    """It touches no database, and raises `Unreadable`."""
    from google.protobuf.message import DecodeError
    from temporalio.api.history.v1 import History

    try:
        exported = msgspec.json.decode(payloads.queryable(text), type=Exported)
        History.FromString(exported.history)
    except (msgspec.DecodeError, DecodeError) as error:
        raise Unreadable(f"The Temporal history is damaged: {error}") from None
    return exported


def import_history(run_id: str, exported: Exported) -> None:
    """For a run that has just been written. It joins no namespace, and one that has a namespace stays as it is."""
    if not Execution.objects.filter(run=run_id, namespace__isnull=False).exists():
        Execution.objects.update_or_create(run_id=run_id, defaults=msgspec.structs.asdict(exported))
