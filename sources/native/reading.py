"""Checks a run in Stepwell's own JSON, and turns it into rows that still bear the sender's ids."""

import json
import re
from collections.abc import Collection
from datetime import UTC, datetime
from typing import Any, NamedTuple

from msgspec import Raw
from msgspec.structs import asdict

from db.fields import ID_PATTERN
from events import payloads
from runs.models import OPEN_STATUSES, Attempt, Source, Status
from runs.usage import usage_of
from sources.native import format
from sources.problems import Unreadable, at
from sources.rows import AttemptRow, EventRow, RunRow, summarise_error
from sources.store import short_key, short_name
from sources.temporal.transfer import Exported, read_exported
from ui.periods import EARLIEST, LATEST

DEFAULT_APP = "jobs"
UNKNOWN_TIME = datetime.max.replace(tzinfo=UTC)  # in a column that must have one; later than any that is given

FINISHED = (Status.COMPLETED, Status.FAILED, Status.RETRYING)  # of an attempt that ran to its end

_STEPWELL_ID = re.compile(ID_PATTERN)
_OF_THE_STEP = ("name", "kind", "parent")
_EXTRAS = {"user", "v", "meta"}
_UNBOUND: dict[str, Any] = {"environment_id": 0, "function_id": 0}


class Report(NamedTuple):
    """What one JSON object says of a run, which may be all of it or the latest news."""

    app: str
    function: str
    function_name: str | None
    run: RunRow
    attempts: list[AttemptRow]
    events: list[EventRow]
    history: Exported | None
    length: int


def is_stepwell_id(given: str) -> bool:
    return _STEPWELL_ID.fullmatch(given) is not None


def read_run(text: str) -> Report:
    try:
        run = payloads.decode(text, format.Run)
    except payloads.InvalidJSON as error:
        if isinstance(fields := json.loads(text), dict):
            _check_version(fields.get("stepwell"))  # a later version's fields are no mistake of the sender's
        raise Unreadable(f"The run is {error}.") from None
    _check_version(run.stepwell)
    with at(f"run {str(run.id)[:100]}"):
        return _RunReader(run).report(len(text))


class _RunReader:
    def __init__(self, run: format.Run) -> None:
        self._run, self._id = run, short_key(payloads.storable(str(run.id)))
        self._source = _choice("source", run.source or Source.JSON.value, Source.values)
        # What another source recorded is taken as it is. Only a job's own report is completed, and checked for sense.
        self._is_copy = self._source != Source.JSON
        self._null = "null" if self._is_copy else None
        self._events: list[EventRow] = []

    def report(self, length: int) -> Report:
        run = self._run
        if not (run.function or self._is_copy):
            raise Unreadable('"function" is empty.')
        if run.event and run.events:
            raise Unreadable('Give either "event" or "events".')
        batch = run.events or ([run.event] if run.event else [])
        event_ids = [self._event(event, f"event {number}") for number, event in enumerate(batch, 1)]
        outcome = self._outcome(run)
        if (run.status in OPEN_STATUSES) == bool(run.ended_at) and (run.ended_at or self._is_copy):
            raise Unreadable(f'A run that is {run.status} {"cannot" if run.ended_at else "must"} have "ended_at".')
        row = RunRow(
            id=self._id,
            # The engine's runs, alone, would be taken up by their source if they bore its name.
            source=Source.JSON.value if self._source == Source.ENGINE else self._source,
            copied_from=self._source if self._is_copy else None,
            queued_at=_time("queued_at", run.queued_at) or UNKNOWN_TIME,
            scheduled_at=_time("scheduled_at", run.scheduled_at),
            active_ms=run.active_ms,
            event_id=event_ids[0] if event_ids else None,
            more_event_ids=event_ids[1:] or None,
            cancel_event_id=self._event(run.cancel_event, "cancel_event") if run.cancel_event else None,
            cancel_reason=run.cancel_reason,
            failed_step=run.failed_step and payloads.storable(run.failed_step),
            failed_step_key=_key(run.failed_step_id),
            parent_id=_key(run.parent),
            replay_of_id=_key(run.replay_of),
            original_id=_key(run.original),
            external_id=_key(run.external_id),
            external_status=run.external_status,
            incomplete=bool(run.incomplete),
            is_edited=bool(run.edited),
            is_sample=bool(run.sample),
            **outcome,
        )
        app = DEFAULT_APP if run.app is None or not (run.app or self._is_copy) else run.app
        app += format.TEMPORAL_COPY if self._source == Source.TEMPORAL else ""
        names = short_name(payloads.storable(app)), short_name(payloads.storable(run.function))
        function_name = run.function_name and payloads.storable(run.function_name)
        return Report(*names, function_name, row, self._attempts(), self._events, self._history(), length)

    def _attempts(self) -> list[AttemptRow]:
        rows: dict[tuple[str, int], AttemptRow] = {}
        for place, step in enumerate(self._run.steps or (), 1):
            with at(f"step {place}" + (f" ({step.name[:100]})" if step.name else "")):
                if step.name is None or (key := _key(step.id) or _key(step.name)) is None:
                    raise Unreadable('A step needs a "name".')
                for number, attempt in enumerate(_attempts_of(step), 1):
                    row = self._attempt(attempt, key, attempt.number or number)
                    if rows.setdefault((key, row.number), row) is not row:
                        advice = 'Give each step its own "id", and each of its attempts its own "number".'
                        raise Unreadable(f"Attempt {row.number} of this step is given twice. {advice}")
        return list(rows.values())

    def _attempt(self, attempt: format.Attempt, key: str, number: int) -> AttemptRow:
        row = AttemptRow(
            run_id=self._id,
            step_key=key,
            number=number,
            name=payloads.storable(attempt.name or ""),
            kind=_choice("kind", attempt.kind or Attempt.Kind.RUN.value, Attempt.Kind.values),
            parent_key=_key(attempt.parent),
            queued_at=_time("queued_at", attempt.queued_at),
            wake_at=_time("wake_at", attempt.wake_at),
            input=_json("input", attempt.input),
            model=attempt.model,
            input_tokens=attempt.input_tokens,
            output_tokens=attempt.output_tokens,
            reply_id=attempt.reply_id,
            event_id=self._event(attempt.event, f"event of attempt {number} at {key}") if attempt.event else None,
            child_run_id=_key(attempt.child_run),
            kept_from_id=_key(attempt.kept_from),
            position=attempt.position,
            follows=attempt.follows,
            is_bare=attempt.bare,
            **self._outcome(attempt),
        )
        if not (self._is_copy or row.kind in Attempt.WAITS or row.has_tokens):
            metadata = row.attributes if isinstance(row.attributes, Raw) else b"null"
            usage = usage_of(row.output, json.loads(bytes(metadata)))
            row.model, row.reply_id = row.model or usage.model, row.reply_id or usage.reply_id
            row.input_tokens, row.output_tokens = usage.input_tokens, usage.output_tokens
        return row

    def _outcome(self, given: format.Run | format.Attempt) -> dict[str, Any]:
        """The columns that a run and an attempt share."""
        if given.status is None:
            raise Unreadable('"status" is missing.')
        status = _choice("status", given.status, Status.values)
        if not self._is_copy:
            _check_order(given)
        error, metadata = _json("error", given.error, self._null), _object("metadata", given.metadata)
        error_type, error_message = summarise_error(error)
        return {
            **_UNBOUND,
            "status": status,
            "started_at": _time("started_at", given.started_at),
            "ended_at": _time("ended_at", given.ended_at),
            "duration_ms": given.duration_ms,
            "output": _json("output", given.output),
            "error": error,
            "error_type": error_type if given.error_type is None else given.error_type,
            "error_message": error_message if given.error_message is None else given.error_message,
            "attributes": metadata and Raw(payloads.queryable(metadata)),
        }

    def _event(self, event: format.Event, role: str) -> str:
        """Returns its id. One that has none is known by its part in the run."""
        given = _key(event.id)
        with at(role):
            if not (event.name.strip() or self._is_copy):
                raise Unreadable('An event needs a "name".')
            row = EventRow(
                id=given or ascii((self._id, self._run.function, role)),
                environment_id=0,
                name=event.name,
                received_at=_time("received_at", event.received_at) or UNKNOWN_TIME,
                ts=event.ts,
                external_id=event.external_id or (given if given and not is_stepwell_id(given) else None),
                duplicate=bool(event.duplicate),
                payload=(_json if self._is_copy else _object)("data", event.data) or "{}",
                extras=_extras(event.extras),
            )
        self._events.append(row)
        return row.id

    def _history(self) -> Exported | None:
        if (history := _json("history", self._run.history, null=None)) is None:
            return None
        if self._source != Source.TEMPORAL:
            raise Unreadable('Only a run whose "source" is temporal can have a "history".')
        return read_exported(history)


def _attempts_of(step: format.Step) -> list[format.Attempt]:
    if not step.attempts:
        return [step]
    if any(attempt.id is not None for attempt in step.attempts):
        raise Unreadable('An attempt has a "number", and no "id".')
    for name, value in asdict(step).items():
        if name != "attempts" and not _is_absent(value):
            for attempt in step.attempts if name in _OF_THE_STEP else step.attempts[-1:]:
                if _is_absent(getattr(attempt, name)):
                    setattr(attempt, name, value)
    return step.attempts


def _is_absent(value: object) -> bool:
    return value is None or (isinstance(value, Raw) and not value)


def _check_version(version: object) -> None:
    if isinstance(version, int) and version != format.VERSION:
        raise Unreadable(f"The run is in version {version} of the format. This Stepwell reads {format.VERSION}.")


def _check_order(given: format.Run | format.Attempt) -> None:
    if given.started_at and given.ended_at and given.ended_at < given.started_at:
        raise Unreadable('"ended_at" is before "started_at".')
    if isinstance(given, format.Run):
        lacks_end = (given.started_at or given.queued_at) and given.status not in OPEN_STATUSES
    else:
        lacks_end = given.started_at and given.status in FINISHED and given.duration_ms is None
    if lacks_end and not given.ended_at:
        raise Unreadable(f'It is {given.status} and says when it began, so it needs "ended_at".')


def _choice(field: str, value: str, choices: Collection[str]) -> str:
    if value not in choices:
        raise Unreadable(f'Unknown {field} "{value[:100]}". Choose from {", ".join(choices)}.')
    return value


def _time(field: str, moment: datetime | None) -> datetime | None:
    if moment and not EARLIEST <= moment <= LATEST:
        raise Unreadable(f'"{field}" is not between the years {EARLIEST.year} and {LATEST.year}.')
    return moment and moment.astimezone(UTC)


def _key(given: str | int | None) -> str | None:
    return None if given in (None, "") else short_key(payloads.storable(str(given)))


def _json(field: str, raw: Raw, null: str | None = "null") -> str | None:
    try:
        text = format.unwrap(raw)
    except payloads.InvalidJSON as error:
        raise Unreadable(f'The text of "{field}" is {error}.') from None
    return null if text == "null" else text


def _object(field: str, raw: Raw) -> str | None:
    if (text := _json(field, raw, null=None)) and not text.startswith("{"):
        raise Unreadable(f'"{field}" must be a JSON object.')
    return text


def _extras(raw: Raw) -> str | None:
    """They become fields of the event itself if it is sent again."""
    text = _object("extras", raw)
    names = json.loads(text or "{}").keys()
    if not names <= _EXTRAS:
        raise Unreadable('"extras" may hold only "user", "v" and "meta".')
    return text if names else None
