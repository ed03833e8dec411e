"""Writing workflows, from any number of readers at once and in any order."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import msgspec
from django.db import transaction

from db.statements import as_json
from events.payloads import storable
from runs.models import OPEN_STATUSES, Attempt, Retention, Run, Source
from sources import store
from sources.rows import AttemptRow, RunRow
from sources.temporal.history.mapping import Mapped, Workflow, map_workflow
from sources.temporal.ids import run_id_of
from sources.temporal.models import FILES_APP, Execution, Namespace
from sources.temporal.sql import sql

_SEEN_COLUMNS = [column for column in AttemptRow.__struct_fields__ if column not in ("output", "input")]


class NewExecution(msgspec.Struct):
    run_id: str
    workflow_id: str
    temporal_run_id: str
    is_listed_closed: bool = False
    is_backfill: bool = False
    listed_bytes: int = 0


class _Stored(NamedTuple):
    """A run and its execution, before this write."""

    status: str | None
    function_id: int | None
    namespace_id: int | None
    is_closed: bool
    transitions: int


@transaction.atomic
def store_workflows(environment_id: int, namespace: Namespace | None, workflows: Sequence[Workflow]) -> list[Mapped]:
    """Those that were written. A reading that is older than the stored one is passed over."""
    given = {run_id_of(environment_id, workflow.temporal_run_id): workflow for workflow in workflows}
    stored = _lock(given, namespace)
    news = {run_id: workflow for run_id, workflow in given.items() if _is_news(workflow, stored[run_id], namespace)}
    app = namespace.app.name if namespace else FILES_APP
    functions = store.function_ids(environment_id, Source.TEMPORAL, {(app, one.type_name) for one in news.values()})
    seen = _latest_attempts([run_id for run_id in news if stored[run_id].status])
    retention = Retention.of(environment_id)  # after the locks, so it is as late as any deletion of these runs
    written, expired = [], []
    for run_id, workflow in news.items():
        before, function_id = stored[run_id], functions[app, workflow.type_name]
        mapped = map_workflow(workflow, environment_id, function_id, seen[run_id])
        if not before.status and retention.has_passed(mapped.run.ended_at):
            expired.append(run_id)  # it may have been stored before, and the charts would count it again
            continue
        if before.status and before.status not in OPEN_STATUSES:
            if not mapped.is_closed:
                continue
        elif before.function_id == function_id:
            ended = {key for key, row in seen[run_id].items() if row.status not in OPEN_STATUSES}
            mapped.attempts = [row for row in mapped.attempts if row.step_key not in ended]
        written.append(mapped)
    if expired:
        Execution.objects.filter(run__in=expired).delete()
    if written:
        runs = [one.run for one in written]
        _join_chains(runs)
        store.save(runs, [row for one in written for row in one.attempts], [one.event for one in written])
        _save_executions(namespace, [(one, news[one.run.id]) for one in written])
    return written


def add_executions(namespace: Namespace | None, rows: Collection[NewExecution]) -> None:
    """Those that are new. In a namespace they are due at once."""
    sql.run("add_executions", namespace_id=namespace and namespace.id, rows=as_json(rows))


def _lock(given: dict[str, Workflow], namespace: Namespace | None) -> dict[str, _Stored]:
    """Runs first, since an action that reads a workflow back has already locked its run."""
    Run.objects.among(given).lock()
    named = [NewExecution(run_id, storable(one.workflow_id), one.temporal_run_id) for run_id, one in given.items()]
    add_executions(namespace, named)
    sql.run("lock_executions", ids=list(given))
    return {run_id: _Stored(*rest) for run_id, *rest in sql.run("load_executions", ids=list(given))}


def _is_news(workflow: Workflow, stored: _Stored, namespace: Namespace | None) -> bool:
    if namespace is None and stored.namespace_id and stored.status:
        return False
    if namespace and namespace.id != stored.namespace_id:  # it takes over from a file, which has fewer facts
        return stored.namespace_id is None
    transitions = _transitions(workflow)
    return not stored.is_closed and (transitions is None or transitions >= stored.transitions)


def _transitions(workflow: Workflow) -> int | None:
    if workflow.is_from_file:
        return len(workflow.history.events)
    return workflow.description.workflow_execution_info.state_transition_count if workflow.description else None


def _latest_attempts(run_ids: list[str]) -> defaultdict[str, dict[str, AttemptRow]]:
    """Without their payloads, which the history has."""
    seen: defaultdict[str, dict[str, AttemptRow]] = defaultdict(dict)
    if run_ids:
        latest = Attempt.objects.filter(run__in=run_ids, latest=True)
        for columns in latest.values(*_SEEN_COLUMNS):
            seen[columns["run_id"]][columns["step_key"]] = AttemptRow(**columns)
    return seen


def _join_chains(runs: list[RunRow]) -> None:
    """Gives each retry, reset and replay its chain's first run, as far back as is known, and corrects later runs."""
    replays = [run for run in runs if run.replay_of_id]
    if not replays:
        return
    earlier = Run.objects.among([run.replay_of_id or "" for run in replays]).exclude(original=None)
    links = dict(earlier.values_list("id", "original")) | {run.id: run.replay_of_id for run in replays}
    for run in replays:
        first, passed = run.id, {run.id}
        while (link := links.get(first)) and link not in passed:
            passed.add(first := link)
        run.original_id = first if first != run.id else None
    firsts = {run.id: run.original_id for run in replays if run.original_id}
    for mistaken in set(Run.objects.among(firsts, "original").values_list("original", flat=True)):
        Run.objects.filter(original=mistaken).update(original=firsts[mistaken])


def _save_executions(namespace: Namespace | None, written: list[tuple[Mapped, Workflow]]) -> None:
    rows = [
        {
            "run_id": mapped.run.id,
            "workflow_id": storable(workflow.workflow_id),
            "task_queue": storable(workflow.start.task_queue.name),
            "origin": mapped.origin,
            "previous_id": mapped.previous_id,
            "next_id": mapped.next_id,
            "cancel_requested": mapped.cancel_requested,
            "is_closed": mapped.is_closed,
            "transitions": _transitions(workflow) or 0,
            "wake_at": mapped.wake_at,
        }
        for mapped, workflow in written
    ]
    histories = [workflow.history.SerializeToString(deterministic=True) for _, workflow in written]
    ids, namespace_id = [mapped.run.id for mapped, _ in written], namespace and namespace.id
    sql.run("save_executions", ids=ids, namespace_id=namespace_id, rows=as_json(rows), histories=histories)
