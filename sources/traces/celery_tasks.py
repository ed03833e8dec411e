"""Celery's tasks. Each task id is a run: its tries are the attempts of one step, and their descendants nest in that."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from operator import attrgetter
from typing import Any, NamedTuple

from django.utils.dateparse import parse_datetime

from db.statements import as_json
from runs.models import Attempt, Status
from sources.rows import AttemptRow
from sources.store import short_key
from sources.traces.spans import Attributes, Span
from sources.traces.sql import sql

TRIES = "celery task"  # the key of their step

SpanKey = tuple[str, str]  # the id of its trace's run, and its own

_RETRY = re.compile(r"Retry (?:in (?P<seconds>\d{1,9}(?:\.\d+)?)s|at (?P<time>[^ ]+ [^ ]+?))(?:: (?P<cause>.*))?", re.S)
_EXCEPTION = re.compile(r"(?P<type>[\w.]+)\((?:'(?P<single>[^']*)'|\"(?P<double>[^\"]*)\"|(?P<other>.*))\)", re.S)
_MOST_RETRY_DIGITS = 9
_TIMES = attrgetter("ended_at", "started_at")  # of two spans with one id, the later is kept


class Place(NamedTuple):
    """Where a span is in a task's run."""

    run_id: str
    step_key: str
    task_id: str
    parent_key: str | None = None


def task_of(span: Span, action: str) -> str | None:
    """The id of the task that the span runs or publishes, as `action` says: "run" or "apply_async"."""
    if span.attributes.get("celery.action") != action:
        return None
    task_id = span.attributes.get("messaging.message.id") or span.attributes.get("messaging.message_id")
    return short_key(task_id) if task_id and isinstance(task_id, str) else None


def find_places(
    spans: Mapping[SpanKey, Span], with_tasks: set[str], run_of: Callable[[str], str]
) -> dict[SpanKey, Place]:
    """For those spans that belong to a task, as far as is known yet. Some traces are stored `with_tasks` already."""
    places: dict[SpanKey, Place] = {}
    for (trace, span_id), span in spans.items():
        if "celery.action" not in span.attributes:
            continue
        if task_id := task_of(span, "run"):
            places[trace, span_id] = Place(run_of(task_id), TRIES, task_id)
        elif span.parent_id is None and (task_id := task_of(span, "apply_async")):
            # Alone it would be a run of its own, for every task that a script or a schedule sends.
            places[trace, span_id] = Place(run_of(task_id), _prefix(trace) + span_id, task_id)
    absent = {(trace, span.parent_id) for (trace, _), span in spans.items() if span.parent_id and trace in with_tasks}
    stored = sql.run("find_task_spans", spans=as_json(absent - places.keys())) if absent else []
    pending = [*places.items(), *(((trace, span_id), Place(*place)) for trace, span_id, *place in stored)]

    children = defaultdict(list)
    for (trace, span_id), span in spans.items() if pending else ():
        children[trace, span.parent_id].append(span_id)
    while pending:
        (trace, parent_id), above = pending.pop()
        for span_id in children[trace, parent_id]:
            if (trace, span_id) not in places:
                place = Place(above.run_id, _prefix(trace) + span_id, above.task_id, above.step_key)
                places[trace, span_id] = place
                pending.append(((trace, span_id), place))
    return places


def adopt(places: Mapping[SpanKey, Place]) -> list[tuple[str, str, int, list[str]]]:
    """Moves their stored descendants too. Gives each trace and task, how many moved, and what those published."""
    rows = [(*key, place.run_id, place.step_key, _prefix(key[0])) for key, place in places.items()]
    return sql.run("adopt_spans", spans=as_json(rows)) if rows else []


def load_tries(run_ids: Sequence[str]) -> dict[str, list[AttemptRow]]:
    tries = defaultdict(list)
    if run_ids:
        for row in Attempt.objects.filter(run__in=run_ids, step_key=TRIES).values(*AttemptRow.__struct_fields__):
            tries[row["run_id"]].append(AttemptRow(**row))
    return tries


def as_attempts(tries: Sequence[AttemptRow], is_settled: bool) -> list[AttemptRow]:
    """Numbered by Celery's count of retries. A message delivered twice repeats that, and takes the next number."""
    once = {(_told(one)["otel.trace_id"], _told(one)["otel.span_id"]): one for one in sorted(tries, key=_TIMES)}
    order = sorted(once, key=lambda ids: (_retries(_told(once[ids])), once[ids].started_at, ids))
    attempts: list[AttemptRow] = []
    for attempt in map(once.__getitem__, order):
        before = attempts[-1] if attempts else None
        attempt.number = max(_retries(_told(attempt)), before.number if before else 0) + 1
        attempt.latest = len(attempts) + 1 == len(order)
        attempt.queued_at = None
        if before and before.wake_at and attempt.started_at and before.number + 1 == attempt.number:
            attempt.queued_at = min(before.wake_at, attempt.started_at)
        _read_state(attempt, may_go_on=attempt.latest and not is_settled)
        attempts.append(attempt)
    return attempts


def task_name(span_name: str) -> str:
    return span_name.removeprefix("run/").removeprefix("apply_async/")


def state_of(attempt: AttemptRow) -> str | None:
    return state if isinstance(state := _told(attempt).get("celery.state"), str) else None


def is_retried(attempt: AttemptRow) -> bool:
    return state_of(attempt) == "RETRY" or "celery.retry.reason" in _told(attempt)


def eta_of(attempt: AttemptRow) -> datetime | None:
    return _time(_told(attempt).get("celery.eta"))


def _read_state(attempt: AttemptRow, may_go_on: bool) -> None:
    """A try that is retried, or raises what its task `throws`, has no error status."""
    state = state_of(attempt)
    if is_retried(attempt):
        attempt.status = Status.RETRYING if may_go_on else Status.FAILED
        _read_reason(attempt, str(_told(attempt).get("celery.retry.reason", "")))
    elif state == "REVOKED":
        attempt.status = Status.CANCELLED
    elif state in ("FAILURE", "REJECTED") and attempt.error is None:
        attempt.status = Status.FAILED
        attempt.set_error("", f"The task ended in the state {state}, and recorded no exception.")


def _read_reason(attempt: AttemptRow, reason: str) -> None:
    """Such as `Retry in 30s: TimeoutError('no answer')`."""
    retry = _RETRY.fullmatch(reason)
    if retry and attempt.ended_at:
        seconds = retry["seconds"]
        attempt.wake_at = attempt.ended_at + timedelta(seconds=float(seconds)) if seconds else _time(retry["time"])
    if attempt.error is not None:
        return
    if cause := retry and _EXCEPTION.fullmatch(retry["cause"] or ""):
        attempt.set_error(cause["type"], cause["single"] or cause["double"] or cause["other"] or "")
    else:
        attempt.set_error("Retry", reason)


def _time(text: object) -> datetime | None:
    try:
        time = parse_datetime(text) if isinstance(text, str) else None
    except ValueError:
        return None
    return time.replace(tzinfo=time.tzinfo or UTC) if time and 1970 < time.year < 2262 else None


def _retries(attributes: Attributes) -> int:
    count = str(attributes.get("celery.retries", 0))
    return int(count) if count.isdecimal() and len(count) <= _MOST_RETRY_DIGITS else 0


def _told(attempt: AttemptRow) -> dict[str, Any]:
    assert isinstance(attempt.attributes, dict)
    return attempt.attributes


def _prefix(trace: str) -> str:
    """A task's tries may be in several traces, and a span's id is unique only in its own."""
    return f"{trace[-6:]}-"
