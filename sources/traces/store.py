"""Storing spans, live or from a file, and ending the runs that have waited long enough for more."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from itertools import compress
from operator import attrgetter
from threading import Lock

from django.db import OperationalError, connection, transaction
from django.db.models import QuerySet
from django.utils import timezone
from more_itertools import chunked, constrained_batches
from psycopg.errors import DeadlockDetected

from db.queries import prefer_keys
from runs.models import Retention, Run, Source
from sources.expiry import why_expired
from sources.ids import derived_id
from sources.problems import Refuse
from sources.store import BYTES_AT_ONCE
from sources.traces import assemblies, in_steps
from sources.traces.batches import Batch
from sources.traces.functions import forget_unused
from sources.traces.models import Assembly
from sources.traces.spans import Span, moment
from sources.traces.sql import sql
from sources.traces.summaries import quiet_at, summarise

_SPANS_AT_ONCE = 2_000
_RUNS_AT_ONCE = 500
_RUNS_A_SWEEP = 20_000
_TRIES = 3

_reading = Lock()


def store_spans(environment_id: int, spans: Iterable[Span], refuse: Refuse) -> None:
    """Committed when it returns, in batches. Storing the same spans again changes nothing."""
    batches = _batches(spans)
    while batch := _read_in_turn(batches):
        _store_batch(environment_id, Source.OTLP, batch, refuse)


def store_step_spans(environment_id: int, spans: Iterable[Span], refuse: Refuse) -> None:
    """Spans that an SDK sent from inside the engine's runs."""
    for batch in _batches(spans):
        if of_engine := in_steps.sort_by_attribute(environment_id, batch, refuse):
            _commit(in_steps.add, environment_id, of_engine)


def import_spans(environment_id: int, source: str, spans: Iterable[Span], refuse: Refuse) -> Iterator[list[str]]:
    """All the spans of one file, which is all that will come. Yields the ids of its runs, each once."""
    with connection.cursor() as cursor:
        # The ids are as many as the file is long.
        cursor.execute('DROP TABLE IF EXISTS pg_temp.imported; CREATE TEMP TABLE imported (id text COLLATE "C" UNIQUE)')
        for batch in _batches(spans):
            run_ids = _store_batch(environment_id, source, batch, refuse)
            cursor.execute("INSERT INTO imported SELECT unnest(%s::text[]) ON CONFLICT DO NOTHING", [list(run_ids)])
        page = [""]
        while page:
            cursor.execute("SELECT id FROM imported WHERE id > %s ORDER BY id LIMIT %s", [page[-1], _RUNS_AT_ONCE])
            if page := [run_id for (run_id,) in cursor.fetchall()]:
                _commit(_settle, page)
                yield list(Run.objects.among(page).values_list("id", flat=True))
        cursor.execute("DROP TABLE imported")


def attend_to_due_runs() -> None:
    now = timezone.now()
    due = Assembly.objects.filter(due_at__lte=now).order_by("due_at").values_list("id", flat=True)
    for run_ids in chunked(due[:_RUNS_A_SWEEP], _RUNS_AT_ONCE):
        _commit(_attend_to, run_ids, now)


def _store_batch(environment_id: int, source: str, spans: list[Span], refuse: Refuse) -> set[str]:
    """Returns the ids of the runs that they joined."""
    of_engine, others = in_steps.sort_by_trace(environment_id, spans)
    run_ids = {one.run_id for one in of_engine}
    if of_engine:
        _commit(in_steps.add, environment_id, of_engine)
    if others := _unexpired(environment_id, others, refuse):
        _commit(_add, environment_id, source, others, run_ids)
    return run_ids


def _unexpired(environment_id: int, spans: list[Span], refuse: Refuse) -> list[Span]:
    """A span from before the point that deletion has reached can only join a trace that went on beyond it."""
    retention = Retention.of(environment_id)
    if retention.horizon is None:
        return spans
    is_old = [retention.has_passed(moment(span.end_ns)) for span in spans]
    traces = {derived_id(environment_id, "trace", span.trace_id): span.trace_id for span in compress(spans, is_old)}
    stored = Run.objects.among(traces).values_list("id", "ended_at") if traces else []
    alive = {traces[run_id] for run_id, ended_at in stored if not retention.has_passed(ended_at)}
    alive |= {span.trace_id for span, old in zip(spans, is_old, strict=True) if span.parent_id is None and not old}
    kept = []
    for span, old in zip(spans, is_old, strict=True):
        if old and span.trace_id not in alive:
            refuse(why_expired(f"The span {span.span_id} of trace {span.trace_id}", retention))
        else:
            kept.append(span)
    return kept


def _add(environment_id: int, source: str, spans: list[Span], run_ids: set[str]) -> set[int]:
    batch = Batch(environment_id, source, spans)
    vacated = batch.add()
    run_ids.update(batch.held)
    return vacated


def _settle(run_ids: list[str]) -> set[int]:
    waiting = Assembly.objects.filter(id__in=run_ids, due_at__isnull=False).exclude(source=Source.ENGINE)
    runs = _lock(waiting.select_for_update())
    for held in runs:
        held.is_settled = True
    return summarise(runs)


def _attend_to(run_ids: list[str], now: datetime) -> set[int]:
    # One that is locked is being written to, which gives it a new time.
    runs = _lock(Assembly.objects.select_for_update(skip_locked=True).filter(id__in=run_ids, due_at__lte=now))
    for held in runs:
        held.is_settled |= quiet_at(held) <= now
    in_steps.find_steps([held for held in runs if held.source == Source.ENGINE])
    return summarise([held for held in runs if held.source != Source.ENGINE])


def _lock(rows: QuerySet[Assembly]) -> list[assemblies.Held]:
    run_ids = list(rows.order_by("is_task", "id").values_list("id", flat=True))
    return list(assemblies.load(run_ids).values()) if run_ids else []


def _commit(write: Callable[..., set[int] | None], *arguments: object) -> None:
    """`write` returns the functions that it may have left unused. Two writers that make functions can deadlock."""
    for tries_left in reversed(range(_TRIES)):
        try:
            with transaction.atomic():
                prefer_keys()
                sql.run("keep_functions")
                vacated = write(*arguments)
            return forget_unused(vacated or ())
        except OperationalError as error:
            if not (tries_left and isinstance(error.__cause__, DeadlockDetected)):
                raise
    return None


def _batches(spans: Iterable[Span]) -> Iterator[list[Span]]:
    return map(list, constrained_batches(spans, BYTES_AT_ONCE, _SPANS_AT_ONCE, attrgetter("size"), strict=False))


def _read_in_turn(batches: Iterator[list[Span]]) -> list[Span]:
    """Two threads that shared the interpreter would finish reading together, with PostgreSQL idle until then."""
    with _reading:
        return next(batches, [])
