"""Stores reports of runs. One can only add to a run that is its own, and is never executed or routed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import NamedTuple

from django.db import transaction
from django.db.models import F
from django.utils import timezone
from more_itertools import constrained_batches

from db.arrays import AnyOf, text_array
from events.models import Event
from runs.models import OPEN_STATUSES, Attempt, Function, Outcome, Retention, Run
from sources import store
from sources.expiry import why_expired
from sources.ids import derived_id
from sources.native.format import TEMPORAL_COPY
from sources.native.identity import first_choice, resolve_ids
from sources.native.loading import load_rows
from sources.native.merging import Known, merge, reported_end
from sources.native.reading import UNKNOWN_TIME, Report
from sources.problems import Refuse
from sources.rows import AttemptRow, RunRow
from sources.sql import sql
from sources.temporal.transfer import import_history

# Each run takes an advisory lock, and PostgreSQL has room for a few thousand in all.
_RUNS_AT_ONCE, _LENGTH_AT_ONCE = 200, 2**20
_RUN_LINKS, _ATTEMPT_LINKS = ("parent_id", "replay_of_id", "original_id"), ("child_run_id", "kept_from_id")


class _Owner(NamedTuple):
    source: str
    copied_from: str | None
    app: str
    function: str

    def is_original_of(self, copy: "_Owner") -> bool:
        is_of_source = self.copied_from is None and self.source == copy.copied_from
        return is_of_source and self.function == copy.function and copy.app in (self.app, self.app + TEMPORAL_COPY)


def store_runs(environment_id: int, reports: Iterable[Report], refuse: Refuse) -> Iterator[str]:
    """Yields each report's run id once it is committed, unless it was refused."""
    for batch in constrained_batches(reports, _LENGTH_AT_ONCE, _RUNS_AT_ONCE, attrgetter("length"), strict=False):
        yield from _store_batch(environment_id, list(batch), refuse)


@transaction.atomic
def _store_batch(environment_id: int, reports: list[Report], refuse: Refuse) -> list[str]:
    # A run that is not stored yet has no row to lock.
    sql.run("lock_reported_runs", ids=[first_choice(environment_id, one.app, one.run.id) for one in reports])
    _bind_links(environment_id, reports)
    own = _claim_ids(environment_id, reports)
    expired = _refuse_expired(environment_id, own, refuse)
    own = [report for report in own if report.run.id not in expired]
    _bind_functions(environment_id, own)
    before, now = _load_known(own), timezone.now()
    after = dict(before)
    for report in own:
        run = report.run
        if run.replay_of_id and not (run.original_id or run.copied_from):
            run.original_id = _first_of_chain(environment_id, run.replay_of_id, after)
        after[run.id] = merge(after.get(run.id), run, report.attempts, now)
    _save(own, before, after)
    for report in own:
        run, known = report.run, before.get(report.run.id)
        may_have_grown = known is None or (known.run.ended_at is None and after[run.id].run.status == run.status)
        if report.history and may_have_grown:
            import_history(run.id, report.history)
    return [report.run.id for report in reports if report.run.id not in expired]


def _bind_links(environment_id: int, reports: list[Report]) -> None:
    """Puts stored ids in place of those by which the reports refer to runs and events."""
    run_links: list[tuple[str, object, str]] = []
    event_links: list[tuple[str, object, str]] = []
    for report in reports:
        app, run = report.app, report.run
        run_links += [(app, run, name) for name in _RUN_LINKS]
        run_links += [(app, attempt, name) for attempt in report.attempts for name in _ATTEMPT_LINKS]
        run_links += [(app, report.history, name) for name in ("previous_id", "next_id") if report.history]
        event_links += [(app, row, "event_id") for row in (run, *report.attempts)] + [(app, run, "cancel_event_id")]
        event_links += [(app, event, "id") for event in report.events]
    for rows, links in ((Run.objects, run_links), (Event.objects, event_links)):
        given = [(row, name, (app, value)) for app, row, name in links if (value := getattr(row, name))]
        ids = resolve_ids(rows, environment_id, (one for _, _, one in given))
        for row, name, one in given:
            setattr(row, name, ids[one])
    for report in reports:
        if more := report.run.more_event_ids:
            report.run.more_event_ids = [ids[report.app, one] for one in more]


def _claim_ids(environment_id: int, reports: list[Report]) -> list[Report]:
    """Gives each run its stored id. Returns the reports to store, which leaves out copies of runs that are here."""
    ids = resolve_ids(Run.objects, environment_id, ((one.app, one.run.id) for one in reports))
    facts = Run.objects.among(ids.values()).values_list(
        "id", "source", "copied_from", "function__app__name", "function__key"
    )
    owners = {row[0]: _Owner._make(row[1:]) for row in facts}
    own = []
    for report in reports:
        run, given = report.run, report.run.id
        run.id, sender = ids[report.app, given], _Owner(run.source, run.copied_from, report.app, report.function)
        owner = owners.setdefault(run.id, sender)
        if owner.is_original_of(sender):
            continue
        if owner != sender:
            run.id = derived_id(environment_id, "namesake", *map(str, sender), given)
        if run.id != given:
            run.external_id = run.external_id or given
        own.append(report)
    return own


def _refuse_expired(environment_id: int, reports: list[Report], refuse: Refuse) -> set[str]:
    """Returns those that retention has deleted, or would have. The others are locked, so it passes them by."""
    stored = set(Run.objects.among({report.run.id for report in reports}).lock())
    retention = Retention.of(environment_id)
    expired = {
        run.id: run.external_id or run.id
        for run, attempts in ((report.run, report.attempts) for report in reports)
        if run.id not in stored and retention.has_passed(reported_end(run, attempts))
    }
    for name in expired.values():
        refuse(why_expired(f"The run {name[:100]}", retention))
    return set(expired)


def _bind_functions(environment_id: int, reports: list[Report]) -> None:
    by_source = defaultdict(list)
    for report in reports:
        by_source[report.run.source].append(report)
    names = {}
    for source, its_reports in sorted(by_source.items()):
        ids = store.function_ids(environment_id, source, ((one.app, one.function) for one in its_reports))
        for report in its_reports:
            function_id = ids[report.app, report.function]
            report.run.environment_id, report.run.function_id = environment_id, function_id
            for attempt in report.attempts:
                attempt.environment_id, attempt.function_id, attempt.run_id = environment_id, function_id, report.run.id
            for event in report.events:
                event.environment_id = environment_id
            if report.function_name:
                names[function_id] = report.function_name
    for function_id, name in sorted(names.items()):
        Function.objects.filter(id=function_id, name=F("key")).exclude(name=name).update(name=name)


def _load_known(reports: list[Report]) -> dict[str, Known]:
    runs = Run.objects.among({report.run.id for report in reports})
    known = {run.id: Known(run, {}) for run in load_rows(RunRow, runs)}
    # A long export comes in parts. Nothing is worked out from the steps of an ended copy, so each needs only its own.
    ended_copies = {key for key, one in known.items() if one.run.copied_from and one.run.status not in OPEN_STATUSES}
    keys = {attempt.step_key for report in reports if report.run.id in ended_copies for attempt in report.attempts}
    whole = Attempt.objects.filter(AnyOf(F("run"), text_array(known.keys() - ended_copies)))
    some = Attempt.objects.filter(AnyOf(F("run"), text_array(ended_copies)), AnyOf(F("step_key"), text_array(keys)))
    for attempts, is_needed in ((whole, known.keys() - ended_copies), (some, keys)):
        for attempt in load_rows(AttemptRow, attempts) if is_needed else ():
            known[attempt.run_id].attempts[attempt.step_key, attempt.number] = attempt
    return known


def _first_of_chain(environment_id: int, replayed_id: str, known: dict[str, Known]) -> str:
    if replayed_id in known:
        return known[replayed_id].run.original_id or replayed_id
    replayed = Run.objects.filter(environment=environment_id, id=replayed_id)
    return replayed.values_list("original_id", flat=True).first() or replayed_id


def _save(reports: list[Report], before: dict[str, Known], after: dict[str, Known]) -> None:
    attempts = [
        attempt
        for run_id, known in after.items()
        for key, attempt in known.attempts.items()
        if run_id not in before or before[run_id].attempts.get(key) != attempt
    ]
    events = {}
    for report in reversed(reports):  # an event never changes, so the first word on it counts
        for event in report.events:
            if event.received_at == UNKNOWN_TIME:
                event.received_at = after[report.run.id].run.queued_at
            events[event.id] = event
    runs = [known.run for known in after.values()]
    store.save(runs, attempts, list(events.values()))
    # A search finds the run of a batch's later events by their outcomes.
    batched = [
        Outcome(event_id=event_id, function_id=run.function_id, kind=Outcome.Kind.BATCHED, run_id=run.id)
        for run in runs
        if run.event_id and run.more_event_ids
        for event_id in (run.event_id, *run.more_event_ids)
    ]
    Outcome.objects.bulk_create(batched, ignore_conflicts=True)
