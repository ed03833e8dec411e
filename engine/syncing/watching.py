"""Chooses the apps to probe, and keeps what they answered. One that shows no sign of trouble is seldom disturbed."""

from datetime import datetime, timedelta

from django.db.models import Max, QuerySet
from django.utils import timezone

from access.models import Environment
from engine.models import Probe
from engine.syncing.probing import probe_apps
from events import payloads
from runs.figures import just_ended, retrying_now
from runs.models import App, Function, Source, Status, Sync
from ui.periods import MINUTE

_SOON, _SELDOM = timedelta(seconds=10), timedelta(minutes=10)
_LONGEST_ROUND = timedelta(seconds=20)
_APPS_PER_ROUND = 100


def served_apps() -> QuerySet[App]:
    """Those that the engine calls."""
    apps = App.objects.filter(source=Source.ENGINE).exclude(url__startswith=f"{App.SAMPLE_SCHEME}:")
    return apps.filter(id__in=Function.objects.filter(archived_at=None).values("app"))


def want_probe(app: App) -> None:
    Probe.objects.filter(app=app).update(is_wanted=True)


def probe_due_apps() -> None:
    now = timezone.now()
    if Probe.objects.filter(began_at__gt=now - _LONGEST_ROUND).exists():
        return  # so that silent apps take one of the worker's threads, and not all
    probes = _due_probes(now)[:_APPS_PER_ROUND]
    if not probes:
        return
    for probe in probes:
        probe.began_at, probe.is_wanted = now, False
    Probe.objects.bulk_create(
        probes, update_conflicts=True, update_fields=["began_at", "is_wanted"], unique_fields=["app"]
    )
    for probe, finding in zip(probes, probe_apps([probe.app for probe in probes]), strict=True):
        cause, problem, advice = finding or ("", "", "")
        if cause != probe.cause or probe.since is None:
            probe.since = now
        probe.cause, probe.problem, probe.advice = cause, payloads.storable(problem), advice
        probe.url, probe.revision, probe.checked_at, probe.began_at = probe.app.url, probe.app.revision, now, None
    changed = ["cause", "problem", "advice", "since", "url", "revision", "checked_at", "began_at"]
    Probe.objects.bulk_update(probes, changed)


def _due_probes(now: datetime) -> list[Probe]:
    """The longest unasked first."""
    apps = list(served_apps().select_related("probe", "environment"))
    troubled = {app for environment in {app.environment for app in apps} for app in _with_failures(environment)}
    lately = Sync.objects.filter(app__in=apps, created_at__gt=now - _SELDOM)
    synced_at = dict(lately.values_list("app").annotate(Max("created_at")))
    due = []
    for app in apps:
        probe = getattr(app, "probe", None) or Probe(app=app)
        if probe.checked_at is None or probe.since is None or probe.is_wanted or probe.revision != app.revision:
            due.append(probe)
            continue
        pause = 2 * _SOON if app.id in troubled else _SELDOM
        if probe.cause:
            pause = _SOON if now - probe.since < _SELDOM else MINUTE
        if probe.checked_at < max(now - pause, synced_at.get(app.id, probe.checked_at)):
            due.append(probe)
    return sorted(due, key=lambda probe: probe.checked_at.timestamp() if probe.checked_at else 0)


def _with_failures(environment: Environment) -> list[int]:
    """The ids of the apps with a run that is retrying, or has just failed."""
    troubled = [*retrying_now(environment), *just_ended(environment, Status.FAILED)]
    return list(Function.objects.filter(id__in=troubled).values_list("app", flat=True))
