"""Loads and saves run states, a batch at a time. The caller's transaction has locked the runs."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from db.statements import as_json
from engine import metadata
from engine.catalog import Catalog
from engine.dispatch.decisions import Child
from engine.dispatch.state import Attempt, Changes, RunState, Trace
from engine.jobs import Job
from engine.lifecycle import add_waits, end_runs
from engine.sql import sql
from events.store import StoredEvent, load_events, store_events
from runs.usage import total_usage


class Saved(NamedTuple):
    jobs: list[Job]
    released_slots: list[int]


def load_runs(ids: Collection[str], catalog: Catalog) -> dict[str, RunState]:
    if not ids:
        return {}
    runs, with_steps, rows = {}, [], sql.run("load_runs", ids=list(ids))
    batched = load_events({event_id for more_event_ids, *_ in rows for event_id in more_event_ids or ()})
    for more_event_ids, run_id, function_id, status, started_at, is_replay, deferrals, *event in rows:
        function = catalog.functions[function_id]
        runs[run_id] = RunState(
            id=run_id,
            environment_id=function.environment_id,
            function_id=function_id,
            function=function,
            events=[StoredEvent(*event), *(batched[event_id] for event_id in more_event_ids or ())],
            status=status,
            started_at=started_at,
            deferrals=deferrals or {},
        )
        if started_at or is_replay:  # a rerun has steps before it starts
            with_steps.append(run_id)
    for job in load_jobs(ids):
        runs[job.run_id].jobs[job.step_key] = job
    for attempt in load_steps(with_steps):
        run = runs[attempt.run_id]
        run.steps[attempt.step_key] = attempt
        if attempt.position is not None:
            run.save(attempt)
    return runs


def load_jobs(run_ids: Iterable[str]) -> list[Job]:
    return [Job(*row) for row in sql.run("load_jobs", ids=list(run_ids))]


def load_steps(run_ids: list[str], keys: list[str] | None = None) -> list[Attempt]:
    return [Attempt(*row) for row in sql.run("load_steps", ids=run_ids, keys=keys)] if run_ids else []


def load_children(ids: list[str]) -> dict[str, Child]:
    return {row[0]: Child(*row) for row in sql.run("load_children", ids=ids)} if ids else {}


def save_runs(runs: Collection[RunState]) -> Saved:
    statuses = []
    for run in runs:
        if run.is_over:
            changes = run.changes
            # `end_runs` drops every job but those stored as holding slots. If any of these was, it must go here.
            changes.jobs = dict.fromkeys(changes.jobs) if changes.released_slots else {}
            changes.waits, changes.events = [], []
        elif (status := run.current_status()) != run.status:
            run.status = status
            statuses.append({"id": run.id, "status": status, "started_at": run.started_at})
    if statuses:
        sql.run("set_statuses", runs=as_json(statuses), ids=[run["id"] for run in statuses])
    return save_traces(runs)


def save_traces(traces: Collection[Trace]) -> Saved:
    changed = [(trace.id, trace.take_changes()) for trace in traces]
    if attempts := [attempt for _, changes in changed for attempt in changes.attempts.values()]:
        sql.run("save_attempts", attempts=as_json(attempts))
        total_usage({attempt.run_id for attempt in attempts if attempt.has_tokens})
    every_job = [(run_id, key, job) for run_id, changes in changed for key, job in changes.jobs.items()]
    if finished := [{"run_id": run_id, "step_key": key} for run_id, key, job in every_job if job is None]:
        sql.run("finish_jobs", jobs=as_json(finished))
    if jobs := [job for _, _, job in every_job if job]:
        sql.run("save_jobs", jobs=as_json(jobs))
    if events := [event for _, changes in changed for event in changes.events]:
        store_events(events)
    for run_id, changes in changed:
        if changes.deferrals or changes.notes or changes.warnings:
            _save_extras(run_id, changes)
    add_waits([wait for _, changes in changed for wait in changes.waits])
    end_runs([changes.ending for _, changes in changed if changes.ending])
    return Saved(jobs, [slot for _, changes in changed for slot in changes.released_slots])


def _save_extras(run_id: str, changes: Changes) -> None:
    if changes.deferrals:
        rows = [{"run_id": run_id, "key": key, "payload": payload} for key, payload in changes.deferrals.items()]
        sql.run("save_deferrals", deferrals=as_json(rows))
    for note in changes.notes:
        metadata.save_note(run_id, note)
    for subject, message in changes.warnings.items():
        metadata.warn(run_id, subject, message)
