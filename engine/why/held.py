"""Why the engine is not moving a run: no engine is alive, a limit is full, or the app cannot be reached."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta

from django.urls import reverse
from django.utils import timezone

from access.models import Environment
from engine.jobs import RUN_SLOT
from engine.models import Job
from engine.why.limits import STALLED_AFTER, place_in_words, why_blocked
from engine.why.sql import sql
from engine.why.waiting import WAIT_KINDS, why_waiting
from runs.models import App, Attempt, Failure, Function, Heartbeat, Run, Source, Status
from runs.why.diagnosis import MOST_LINKED, Diagnosis, Fix, Link, exactly
from ui.formats import MOST_COUNTED, length_of

_PROMPTLY = timedelta(seconds=5)  # an engine with room takes up due work well within this
_UNREACHABLE = "AppUnreachable"
_SAMPLED, _MOST_LINES = 1_000, 5


def why_held(run: Run, evident: list[Diagnosis]) -> list[Diagnosis]:
    if not run.function.app.is_served:
        return evident
    now, is_paused = timezone.now(), bool(run.status == Status.QUEUED and run.function.paused_at)
    jobs = list(Job.objects.filter(run=run).exclude(step_key=RUN_SLOT).defer("content").order_by("run_rank", "due_at"))
    overdue = [job for job in jobs if not is_paused and _is_overdue(job, now)]
    has_engine = _has_engine()
    found = [] if is_paused else list(_reasons(run, jobs, overdue if has_engine else [], now))
    # A retry outranks a wait beside it, as it does in the run's status.
    if not found or (run.status == Status.RETRYING and all(one.kind in WAIT_KINDS for one in found)):
        found = evident + found
    if has_engine:
        return found
    no_engine = Diagnosis("no_engine", "No engine is running, so this run cannot move until one is started.")
    return [no_engine, *found] if overdue else [*found, no_engine]


def stuck_runs(environment: Environment) -> Iterator[Diagnosis]:
    own = Function.objects.filter(app__environment=environment, app__source=Source.ENGINE).select_related("app")
    functions = {one.id: one for one in own.defer("config", "triggers") if one.app.is_served}
    if not _has_engine():
        before = timezone.now() - _PROMPTLY
        if sql.run("has_overdue", environment=environment.id, functions=list(functions), before=before)[0][0]:
            sentence = "No engine is running, so no event is routed and no run moves until one is started."
            yield Diagnosis("no_engine", sentence, [Link.to("See the backlog", "runs", environment, backlog="true")])
            return
    yield from _unreachable_apps(environment, functions)
    yield from _stalled(environment, functions)


def _has_engine() -> bool:
    return "engine" in Heartbeat.living_roles()


def _is_overdue(job: Job, now: datetime) -> bool:
    if job.state == "leased":
        return bool(job.leased_until and job.leased_until < now)
    return job.due_at < now - _PROMPTLY


def _reasons(run: Run, jobs: list[Job], overdue: list[Job], now: datetime) -> Iterator[Diagnosis]:
    if blocked := next((job for job in jobs if job.lane), None):
        yield from filter(None, [why_blocked(run, blocked, now)])
    # One that has just been let through a gate was due long ago, and is ranked by when it passed.
    elif queued := [job for job in overdue if job.state in ("fresh", "ready") and _ready_at(job) < now - _PROMPTLY]:
        yield _why_unclaimed(run, queued[0], now)
    if run.status == Status.RETRYING:
        retrying = run.attempts.filter(latest=True, status=Status.RETRYING, error_type=_UNREACHABLE)
        if attempt := retrying.without_payloads().order_by("wake_at").first():
            yield _why_unreachable(run, attempt)
    if parked := [job.step_key for job in jobs if job.state == "parked"]:
        yield from why_waiting(run.environment, run.id, parked)


def _ready_at(job: Job) -> datetime:
    return job.rank + timedelta(seconds=job.priority)


def _why_unclaimed(run: Run, job: Job, now: datetime) -> Diagnosis:
    ahead = Job.objects.filter(function=job.function_id, state=job.state, rank__lt=job.rank)[:MOST_COUNTED].count()
    sentence = (
        f"It has been ready for {length_of(now - _ready_at(job))} and is {place_in_words(ahead)} for the engine, "
        "which is busy with other calls."
    )
    backlog = Link.to("See the backlog", "function-runs", run.environment, run.function_id, backlog="true")
    return Diagnosis("engine_busy", sentence, [backlog], needs_attention=False)


def _why_unreachable(run: Run, attempt: Attempt) -> Diagnosis:
    app, due = run.function.app, exactly(attempt.wake_at or run.queued_at)
    sentence = (
        f"The app {app.name} cannot be reached ({_cause(attempt)}), and attempt {attempt.number + 1} is due at {due}."
    )
    step = Link.to("See the attempt", "run", run.environment, run.id, step=attempt.step_key)
    return Diagnosis("app_unreachable", sentence, [step], [_probe(run.environment, app)])


def _probe(environment: Environment, app: App) -> Fix:
    return Fix("Probe the app", reverse("probe-app", args=[environment.name, app.id]))


def _cause(attempt: Attempt) -> str:
    return (attempt.error_message or "").rstrip(".")


def _unreachable_apps(environment: Environment, functions: dict[int, Function]) -> Iterator[Diagnosis]:
    retrying = Failure.objects.filter(environment=environment, is_final=False)
    sample = list(retrying.only("error_type", "function", "failed_at")[:_SAMPLED])
    by_app = defaultdict(list)
    for failure in sample:
        if failure.error_type == _UNREACHABLE and failure.function_id in functions:
            by_app[functions[failure.function_id].app].append(failure)
    for app, failures in list(by_app.items())[:_MOST_LINES]:
        latest = max(failures, key=lambda failure: failure.failed_at)
        if (attempt := Attempt.objects.without_payloads().filter(pk=latest.pk).first()) is None:
            continue
        count = len({failure.run_id for failure in failures})
        runs = "A run waits" if count == 1 else f"{'At least ' * (len(sample) == _SAMPLED)}{count:,} runs wait"
        ago = length_of(timezone.now() - latest.failed_at)
        sentence = f"{runs} to retry because the app {app.name} could not be reached {ago} ago ({_cause(attempt)})."
        listed = Link.to("See the runs", "runs", environment, app=app.name, status=Status.RETRYING, error=_UNREACHABLE)
        yield Diagnosis("app_unreachable", sentence, [listed], [_probe(environment, app)])


def _stalled(environment: Environment, functions: dict[int, Function]) -> Iterator[Diagnosis]:
    before, first_runs = timezone.now() - STALLED_AFTER, defaultdict(list)
    for function_id, run_id in sql.run("find_stalled", functions=list(functions), before=before, most=_SAMPLED):
        first_runs[function_id].append(run_id)
    for function_id, run_ids in list(first_runs.items())[:_MOST_LINES]:
        sentence = (
            f"Runs of {functions[function_id].key} have waited over {length_of(STALLED_AFTER)} for a slot under "
            "its concurrency limit, and their line has not moved in that time."
        )
        links = [Link.to_run(environment, run_id) for run_id in run_ids[:MOST_LINKED]]
        backlog = Link.to("See the backlog", "function-runs", environment, function_id, backlog="true")
        yield Diagnosis("concurrency", sentence, [*links, backlog])
