"""Events that wait before they start a run: a batch that is filling, or the latest event of a debounce."""

from collections.abc import Iterable
from datetime import datetime

import msgspec

from db.statements import as_json
from engine.sql import sql


class Hold(msgspec.Struct):
    """A row of `engine_hold`."""

    digest: str
    environment_id: int
    function_id: int
    is_batch: bool
    opened_at: datetime
    due_at: datetime
    ts: int = 0
    size: int = 0
    event_ids: list[str] = []
    callers: list[str] = []


def load_holds(environment_id: int, digests: Iterable[str] = (), due_by: datetime | None = None) -> dict[str, Hold]:
    rows = sql.run("load_holds", environment_id=environment_id, digests=list(digests), due_by=due_by)
    return {row[0]: Hold(*row) for row in rows}


def save_holds(changed: dict[str, Hold | None]) -> None:
    if changed:
        ended = [digest for digest, hold in changed.items() if hold is None]
        sql.run("save_holds", holds=as_json(filter(None, changed.values())), ended=ended)
