"""Writing events with their inbox rows, and reading them back as the SDKs see them."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

import msgspec

from db.statements import Statement, as_json, execute
from events import payloads
from events.sql import sql


class EventRefused(ValueError):
    status = 400


class NewEvent(msgspec.Struct, omit_defaults=True):
    id: str
    environment_id: int
    name: str
    origin: str
    payload: str
    external_id: str | None = None
    ts: int | None = None
    extras: str | None = None
    only_function_id: int | None = None
    cleaned: str | None = None  # the payload for `jsonb`, where the original will not do
    webhook_id: int | None = None

    def __post_init__(self) -> None:
        if (cleaned := payloads.queryable(self.payload)) != self.payload:
            self.cleaned = cleaned


@dataclass
class StoredEvent:
    id: str
    name: str
    external_id: str | None
    ts: int
    received_at: datetime
    payload: str
    extras: str | None

    @cached_property
    def text(self) -> str:
        """The event on the wire. Built from text, so that nothing in the payload is rewritten."""
        name, event_id = payloads.encode(self.name), payloads.encode(self.external_id or self.id)
        extras = self.extras or '{"user":{}}'
        return f'{{"name":{name},"data":{self.payload},"id":{event_id},"ts":{self.ts},{extras[1:]}'

    @cached_property
    def value(self) -> dict[str, Any]:
        """The event as expressions read it."""
        value: dict[str, Any] = json.loads(self.text)
        return value


def storing(events: Sequence[NewEvent]) -> Statement:
    """One statement, so that outside a transaction the events are committed when it returns."""
    return sql.bind("store_events", events=as_json(events))


def store_events(events: Sequence[NewEvent]) -> None:
    execute(*storing(events))


def load_events(ids: Iterable[str]) -> dict[str, StoredEvent]:
    ids = list(ids)
    return {row[0]: StoredEvent(*row) for row in sql.run("load_events", ids=ids)} if ids else {}
