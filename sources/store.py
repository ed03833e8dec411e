"""Writing runs that execute elsewhere. A row that is already as given is left untouched."""

from collections.abc import Collection, Iterable, Sequence
from hashlib import blake2b

from django.db import transaction
from more_itertools import constrained_batches
from msgspec.structs import asdict

from events import payloads
from events.limits import MAX_NAME_LENGTH
from runs.models import App, Function
from runs.usage import total_usage
from sources.rows import AttemptRow, EventRow, RunRow, to_json
from sources.sql import sql

FunctionName = tuple[str, str]  # the app's name, and the function's own

# A statement takes several times its size in memory, both here and in PostgreSQL.
BYTES_AT_ONCE = 8 * 2**20
_MOST_KEY_BYTES = 2_000  # an index entry holds about 2,700
_LENGTH_OF_A_ROW = 500


def function_ids(environment_id: int, source: str, names: Iterable[FunctionName]) -> dict[FunctionName, int]:
    """Creates the apps and functions that are new. An id is good only once the caller's transaction commits."""
    stored_as = {name: (short_name(name[0]), short_name(name[1])) for name in set(names)}
    found = _find_functions(environment_id, source, set(stored_as.values()))
    if missing := sorted(set(stored_as.values()) - found.keys()):
        app_names = sorted({app for app, _ in missing})
        scope = {"environment_id": environment_id, "source": source}
        App.objects.bulk_create([App(name=name, **scope) for name in app_names], ignore_conflicts=True)
        apps = dict(App.objects.filter(name__in=app_names, **scope).values_list("name", "id"))
        functions = [Function(app_id=apps[app], key=key, slug=key, name=key) for app, key in missing]
        Function.objects.bulk_create(functions, ignore_conflicts=True)
        found |= _find_functions(environment_id, source, missing)
    return {name: found[stored] for name, stored in stored_as.items()}


@transaction.atomic(savepoint=False)
def save(runs: Sequence[RunRow] = (), attempts: Sequence[AttemptRow] = (), events: Sequence[EventRow] = ()) -> set[str]:
    """Returns the ids of the runs that were written to. Of rows that share a key, the last counts.

    It locks `runs`. A caller that gives attempts without their run has locked it already.
    """
    changed: set[str] = set()
    if runs:
        for run in runs:
            run.external_id, run.failed_step_key = _short_or_none(run.external_id), _short_or_none(run.failed_step_key)
        rows = _as_json({run.id: run for run in runs}.values())
        changed.update(run_id for (run_id,) in sql.run("save_runs", runs=rows))
    if events:
        sql.run("save_events", events=_as_json(map(_with_cleaned_copy, events)))
    if attempts:
        for attempt in attempts:
            attempt.step_key, attempt.parent_key = short_key(attempt.step_key), _short_or_none(attempt.parent_key)
        distinct = {(one.run_id, one.step_key, one.number): one for one in attempts}
        for batch in constrained_batches(distinct.values(), BYTES_AT_ONCE, get_len=_size_of, strict=False):
            changed.update(run_id for (run_id,) in sql.run("save_attempts", attempts=_as_json(batch)))
        using = {one.run_id for one in attempts if one.has_tokens}
        total_usage(using & changed)
    return changed


def short_name(name: str) -> str:
    """As the name of an app, a function or an event is stored."""
    return payloads.storable(name) if len(name) <= MAX_NAME_LENGTH else _abridged(name)


def short_key(key: str) -> str:
    """As a step's key or a run's external id is stored."""
    if key.isascii() and len(key) <= _MOST_KEY_BYTES and "\0" not in key:
        return key
    return key if payloads.storable(key) == key and len(key.encode()) <= _MOST_KEY_BYTES else _abridged(key)


def _short_or_none(key: str | None) -> str | None:
    return key and short_key(key)


def _abridged(text: str) -> str:
    """Its start, and a digest that keeps it apart from others that start alike."""
    digest = blake2b(ascii(text).encode(), digest_size=6).hexdigest()
    return f"{payloads.storable(text[: MAX_NAME_LENGTH - len(digest) - 1])}…{digest}"


def _find_functions(environment_id: int, source: str, names: Collection[FunctionName]) -> dict[FunctionName, int]:
    apps, functions = [app for app, _ in names], [function for _, function in names]
    rows = sql.run("find_functions", environment_id=environment_id, source=str(source), apps=apps, functions=functions)
    return {(app, function): function_id for app, function, function_id in rows}


def _with_cleaned_copy(event: EventRow) -> dict[str, object]:
    cleaned = payloads.queryable(f"[{event.payload}]")[1:-1]  # it may be a bare number
    return asdict(event) | {"name": short_name(event.name), "cleaned": None if cleaned == event.payload else cleaned}


def _size_of(attempt: AttemptRow) -> int:
    return _LENGTH_OF_A_ROW + sum(len(text or "") for text in (attempt.input, attempt.output, attempt.error))


def _as_json(rows: Iterable[object]) -> str:
    """A column that holds JSON as text keeps its escapes, since here they are escaped once more."""
    return payloads.queryable(to_json(list(rows)))
