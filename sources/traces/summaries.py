"""A run, worked out afresh from its stored steps, so that the order in which they came leaves no mark."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta

import msgspec

from db.statements import as_json
from runs.models import Status
from runs.usage import total_usage
from sources import store
from sources.ids import derived_id
from sources.rows import AttemptRow, EventRow, RunRow, to_json
from sources.traces import assemblies, celery_tasks
from sources.traces.assemblies import Held
from sources.traces.spans import NO_SERVICE
from sources.traces.sql import sql
from ui.formats import milliseconds_between

_QUIET_TRACE = timedelta(minutes=5)
_QUIET_TASK = timedelta(days=1)  # which may lie in its queue for hours


class _Survey(msgspec.Struct, gc=False):
    """A row of `survey_runs`. From `step_key` to `attributes` it describes the step that speaks for the run."""

    spans: int
    failed_spans: int
    began_at: datetime
    ended_at: datetime
    has_tokens: bool
    least_function_id: int
    greatest_function_id: int
    step_key: str
    is_root: bool
    name: str
    status: str
    error: str | None
    error_type: str | None
    error_message: str | None
    service: str | None
    attributes: str
    publisher_id: str | None
    published_at: datetime | None


def quiet_at(held: Held) -> datetime:
    """When it stops waiting for more spans."""
    return held.heard_at + (_QUIET_TASK if held.is_task else _QUIET_TRACE)


def summarise(runs: Collection[Held], new_tries: Mapping[str, Sequence[AttemptRow]] | None = None) -> set[int]:
    """Writes the runs, and retracts those left with no steps. Returns the functions that may be unused now."""
    by_owner = defaultdict(list)
    for held in runs:
        by_owner[held.environment_id, held.source].append(held)
    return {vacated for own in by_owner.values() for vacated in _summarise(own, new_tries or {})}


def _summarise(runs: list[Held], new_tries: Mapping[str, Sequence[AttemptRow]]) -> set[int]:
    tries = _save_tries([held for held in runs if held.is_task], new_tries)
    rows = sql.run("survey_runs", runs=as_json((held.id, held.is_settled) for held in runs), tries=celery_tasks.TRIES)
    surveys = {row[0]: _Survey(*row[1:]) for row in rows}
    present = [(held, surveys[held.id]) for held in runs if held.id in surveys]
    names = {held.id: _function_name(held, survey) for held, survey in present if survey.is_root or held.is_settled}
    function_ids = store.function_ids(runs[0].environment_id, runs[0].source, names.values())

    made, events, moved, vacated = {}, [], {}, {held.function_id for held in runs}
    for held, survey in present:
        name = names.get(held.id)  # with none yet, it stays under the function that its first steps were given
        function_id = function_ids[name] if name else held.function_id or survey.least_function_id
        made[held.id] = run = _run(held, survey, function_id, tries.get(held.id, []))
        if name:
            events.append(_event(run, name[1], survey.attributes))
            run.event_id = events[-1].id
        if not survey.least_function_id == survey.greatest_function_id == run.function_id:
            moved[held.id] = run.function_id
            vacated |= {survey.least_function_id, survey.greatest_function_id}
    store.save(list(made.values()), events=events)
    if moved:
        sql.run("follow_runs", ids=list(moved), functions=to_json(moved))
    _retract(runs, made)
    total_usage([held.id for held, survey in present if survey.has_tokens or held.has_tokens])
    assemblies.set_due((held, _due_at(held, made.get(held.id), tries.get(held.id, []))) for held in runs)
    return {function_id for function_id in vacated if function_id} - {run.function_id for run in made.values()}


def _save_tries(tasks: list[Held], new_tries: Mapping[str, Sequence[AttemptRow]]) -> dict[str, list[AttemptRow]]:
    stored = celery_tasks.load_tries([held.id for held in tasks])
    tries = {
        held.id: celery_tasks.as_attempts([*stored[held.id], *new_tries.get(held.id, ())], held.is_settled)
        for held in tasks
    }
    store.save(attempts=[attempt for own in tries.values() for attempt in own])
    return tries


def _function_name(held: Held, survey: _Survey) -> store.FunctionName:
    return survey.service or NO_SERVICE, celery_tasks.task_name(survey.name) if held.is_task else survey.name


def _run(held: Held, survey: _Survey, function_id: int, tries: list[AttemptRow]) -> RunRow:
    run = RunRow(
        id=held.id,
        environment_id=held.environment_id,
        function_id=function_id,
        source=held.source,
        external_id=held.external_id,
        status=survey.status if survey.is_root or held.is_settled else Status.RUNNING,
        queued_at=survey.began_at,
        started_at=survey.began_at,
        incomplete=held.is_settled and not survey.is_root,
        attributes={"spans": survey.spans, "failed_spans": survey.failed_spans},
    )
    if held.is_task:
        _describe_task(run, held, survey, tries)
    if run.status in (Status.FAILED, Status.RETRYING):
        run.error, run.error_type, run.error_message = survey.error, survey.error_type, survey.error_message
        run.failed_step, run.failed_step_key = survey.name, survey.step_key
    if run.status in (Status.COMPLETED, Status.FAILED, Status.CANCELLED):
        run.ended_at = survey.ended_at
        run.duration_ms = milliseconds_between(run.started_at, run.ended_at)
        run.active_ms = sum(attempt.duration_ms or 0 for attempt in tries) if tries else run.duration_ms
    return run


def _describe_task(run: RunRow, held: Held, survey: _Survey, tries: list[AttemptRow]) -> None:
    run.parent_id, run.queued_at = survey.publisher_id, min(run.queued_at, survey.published_at or run.queued_at)
    if not tries:
        run.status, run.started_at, run.incomplete = Status.QUEUED, None, held.is_settled
        if held.is_settled:
            run.status, run.cancel_reason = Status.CANCELLED, "No worker reported that it ran this task."
        return
    first, last = tries[0], tries[-1]
    run.started_at, run.external_status = first.started_at, celery_tasks.state_of(last)
    run.scheduled_at = celery_tasks.eta_of(first) if first.number == 1 else None
    run.incomplete = last.status != Status.RETRYING and (celery_tasks.is_retried(last) or last.number > len(tries))


def _event(run: RunRow, name: str, payload: str) -> EventRow:
    """The root's attributes, by which search finds the run. An event never changes, so another root makes another."""
    event_id = derived_id(run.environment_id, "root", run.id, name, run.queued_at.isoformat(), payload)
    return EventRow(
        id=event_id, environment_id=run.environment_id, name=name, received_at=run.queued_at, payload=payload
    )


def _retract(runs: list[Held], made: Mapping[str, RunRow]) -> None:
    run_ids = [held.id for held in runs if held.function_id and held.id not in made]
    current = {run.event_id for run in made.values()}
    event_ids = [held.event_id for held in runs if held.event_id and held.event_id not in current]
    if run_ids or event_ids:
        sql.run("retract", run_ids=run_ids, event_ids=event_ids)


def _due_at(held: Held, run: RunRow | None, tries: list[AttemptRow]) -> datetime | None:
    if run is None or run.ended_at:
        return None
    wake_at = tries[-1].wake_at if tries else None
    return max(quiet_at(held), wake_at + _QUIET_TASK) if wake_at else quiet_at(held)
