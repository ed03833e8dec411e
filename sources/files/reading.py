"""Recognises what a file holds by its keys, and checks it a piece at a time."""

import json
from collections.abc import Callable, Collection, Iterator
from decimal import Decimal, InvalidOperation
from typing import IO, Any

from runs.models import Source
from sources.files.cursor import Cursor
from sources.files.spool import Spool
from sources.files.text import read_text
from sources.native.reading import read_run
from sources.problems import Unreadable, at
from sources.traces import jaeger, otlp

Piece = tuple[Source, Any]  # a span, a history or a run, by its format
Fields = dict[str, Any]

FORMATS = "Stepwell reads Temporal histories, OTLP JSON, Jaeger JSON and its own exports."

_RESOURCES = ("resourceSpans", "batches")
_SCOPES = ("scopeSpans", "instrumentationLibrarySpans")
_WRAPPERS = ("data", "result", "trace")  # in which the APIs of Jaeger and Tempo answer
_OTHER_SIGNALS = {"resourceLogs", "resourceMetrics"}  # a collector may write them to the same file
_OF_A_RUN = {"stepwell", "function", "steps"}
_OF_A_HISTORY = {"events", "history"}
_OF_A_HISTORY_EVENT = {"eventType", "event_type"}


def read_file(file: IO[bytes], name: str, most_bytes: int) -> Iterator[Piece]:
    """Touches no table. What it has yielded counts only if it gets to the end."""
    return _Reader(Cursor(read_text(file, most_bytes)), name).pieces()


class _Reader:
    def __init__(self, cursor: Cursor, name: str) -> None:
        self._cursor, self._name = cursor, name
        self._spans = 0
        self._loose_events: list[str] = []  # of a history that has no wrapper
        self._loose_length = 0

    def pieces(self) -> Iterator[Piece]:
        try:
            while self._cursor.peek():
                yield from self._documents()
            if self._loose_events:
                yield self._history(f"[{','.join(self._loose_events)}]")
        except RecursionError:
            raise Unreadable("The JSON is nested too deeply.", self._cursor.line()) from None

    def _documents(self) -> Iterator[Piece]:
        if self._cursor.peek() == "[":
            for _ in self._cursor.items():
                yield from self._documents()
        else:
            yield from self._document()

    def _document(self) -> Iterator[Piece]:
        cursor, line = self._cursor, self._cursor.line()
        if cursor.peek() != "{":
            raise cursor.unexpected(f"A JSON object was expected. {FORMATS}")
        fields: dict[str, str] = {}  # as JSON
        length, is_known = 0, False
        with Spool[tuple[str, Any]]() as jaeger_spans:
            for key in cursor.members():
                opener = "" if "id" in fields or _OF_A_RUN & fields.keys() else cursor.peek()
                if key in _RESOURCES and opener == "[":
                    for _ in cursor.items():
                        yield from self._resource()
                elif key in _WRAPPERS and opener in ("[", "{"):
                    yield from self._documents()
                elif key == "spans" and opener == "[":
                    for _ in cursor.items():
                        jaeger_spans.extend(self._span())
                else:
                    fields[key] = cursor.text()
                    cursor.check_length(length := length + len(key) + len(fields[key]))
                    continue
                is_known = True
            if jaeger_spans:
                yield from _jaeger_trace(jaeger_spans, fields, line)
        if not is_known:
            with at(line):
                yield from self._whole(fields)

    def _whole(self, fields: dict[str, str]) -> Iterator[Piece]:
        """The formats that are read in one piece."""
        text = "{" + ",".join(f"{json.dumps(key)}:{value}" for key, value in fields.items()) + "}"
        if _OF_A_RUN & fields.keys():
            yield Source.JSON, read_run(text)
        elif _OF_A_HISTORY_EVENT & fields.keys():
            self._loose_events.append(text)
            self._loose_length += len(text)
            self._cursor.check_length(self._loose_length)
        elif _OF_A_HISTORY & fields.keys() and "name" not in fields:  # a span may have events too
            yield self._history(text)
        elif fields and not any(_holds_no_spans(*field) for field in fields.items()):
            keys = ", ".join(json.dumps(key[:40]) for key in list(fields)[:4])
            raise Unreadable(f"The format of this object, which has {keys}, is not recognised. {FORMATS}")

    def _history(self, text: str) -> Piece:
        from sources.temporal.history.files import read_history  # it loads Temporal's SDK

        try:
            document = json.loads(text, parse_float=Decimal, parse_constant=Decimal)
        except InvalidOperation:
            raise Unreadable("A number's exponent has too many digits.") from None
        return Source.TEMPORAL, read_history(document, self._name)

    def _resource(self) -> Iterator[Piece]:
        known_scope, origin = None, None
        for ((place, span), scope), group in self._children(_SCOPES, self._scope, ["resource"]):
            with at(place):
                if origin is None or scope != known_scope:
                    known_scope, origin = scope, otlp.read_origin(group.get("resource"), scope)
                read = otlp.read_span(span, origin)
            yield Source.OTLP, read

    def _scope(self) -> Iterator[tuple[tuple[str, Any], Any]]:
        for span, group in self._children(["spans"], self._span, ["scope", "instrumentationLibrary"]):
            yield span, group.get("scope") or group.get("instrumentationLibrary")

    def _span(self) -> Iterator[tuple[str, Any]]:
        self._spans += 1
        yield f"{self._cursor.line()}, span {self._spans:,}", self._cursor.value()

    def _children(
        self, list_keys: Collection[str], read_child: Callable[[], Iterator[Any]], shared_keys: Collection[str]
    ) -> Iterator[tuple[Any, Fields]]:
        """What is in an object's list, each with what they share. Until that has been read, they are put by."""
        cursor, shared = self._cursor, Fields()
        if cursor.peek() != "{":
            raise cursor.unexpected(f'An object with "{next(iter(list_keys))}" was expected.')
        with Spool[Any]() as early:
            for key in cursor.members():
                if key in list_keys and cursor.peek() == "[":
                    children = (child for _ in cursor.items() for child in read_child())
                    if shared:
                        yield from ((child, shared) for child in children)
                    else:
                        early.extend(children)
                elif key in shared_keys:
                    shared[key] = cursor.value()
                elif cursor.value() is not None and key in list_keys:
                    raise Unreadable(f'"{key}" should be a list.', cursor.line())
            yield from ((child, shared) for child in early)


def _jaeger_trace(spans: Spool[tuple[str, Any]], trace: dict[str, str], line: str) -> Iterator[Piece]:
    processes, trace_id = (json.loads(trace.get(key, "null")) for key in ("processes", "traceID"))
    with at(line):
        origins = jaeger.read_processes(processes)
    for place, span in spans:
        with at(place):
            read = jaeger.read_span(span, origins, trace_id)
        yield Source.JAEGER, read


def _holds_no_spans(key: str, value: str) -> bool:
    """Whether the field is that of a known format, with nothing in it for Stepwell."""
    return key in _OTHER_SIGNALS or (value == "null" and key in (*_RESOURCES, *_WRAPPERS, "spans"))
