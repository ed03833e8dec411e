"""What there is to query: the views' columns, and the keys of recent payloads."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any

from psycopg.sql import quote

from access.models import Environment
from events.names import received_names
from insights.queries.sql import sql

_MOST_NAMES = 200
_EVENTS_PER_NAME = 10
_KEYS_PER_NAME = 50
_DEEPEST = 4
_LONGEST_KEY = 100
_TYPES = {str: "string", int: "number", float: "number", bool: "boolean", list: "array", dict: "object"}


@dataclass(frozen=True)
class ViewColumn:
    name: str
    type: str
    description: str


@dataclass(frozen=True)
class View:
    name: str
    description: str
    columns: list[ViewColumn]


@dataclass(frozen=True)
class PayloadKey:
    event_name: str
    path: str
    type: str  # in JSON's terms
    expression: str  # reads it from `events`: as text, or as jsonb if it is an array or an object


def views() -> list[View]:
    return [
        View(name, description, [ViewColumn(*row[2:]) for row in rows])
        for (name, description), rows in groupby(sql.run("list_columns"), lambda row: row[:2])
    ]


def payload_keys(environment: Environment) -> list[PayloadKey]:
    """From the latest few events of each name, by name and then by path."""
    names = received_names(environment, "", _MOST_NAMES)
    found: dict[str, dict[tuple[str, ...], str]] = {name: {} for name in names}
    for name, data in sql.run("sample_payloads", environment_id=environment.id, names=names, each=_EVENTS_PER_NAME):
        types = found[name]
        for path, kind in islice(_walk(data, ()), _KEYS_PER_NAME):
            if types.get(path) == "null" or (path not in types and len(types) < _KEYS_PER_NAME):
                types[path] = kind
    return [
        PayloadKey(name, ".".join(path), kind, _expression(path, kind))
        for name, types in found.items()
        for path, kind in sorted(types.items())
    ]


def _walk(value: Any, above: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(value, dict) and len(above) < _DEEPEST:
        for key, inner in value.items():
            if len(key) <= _LONGEST_KEY:
                yield (*above, key), _TYPES.get(type(inner), "null")
                yield from _walk(inner, (*above, key))


def _expression(path: tuple[str, ...], kind: str) -> str:
    *outer, last = map(quote, path)
    return "->".join(["data", *outer]) + ("->" if kind in ("array", "object") else "->>") + last
