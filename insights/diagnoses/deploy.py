"""Why did everything stop after the deploy? This reads what the last probe found, and calls no app."""

from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from urllib.parse import quote

from django.db.models import OuterRef, Subquery
from django.urls import reverse

from access.models import Environment
from engine.models import Probe
from insights.diagnoses.activity import Activity, window_from
from insights.diagnoses.pointers import sync_fix, syncs_link, was_removed_by_hand
from runs.links import RunLinks
from runs.models import App, Function, Measure, Source, Status, Sync
from runs.rollups.reading import Tally
from runs.why.diagnosis import Diagnosis, Fix, Link
from ui.formats import counted, format_minute, format_relative, public_url
from ui.periods import MINUTE

Cause = Probe.Cause
STOPPING = {Cause.UNREACHABLE, Cause.WRONG_PATH, Cause.KEY_MISMATCH, Cause.APP_IN_PRODUCTION, Cause.ANOTHER_APP}
_MENDED_BY_SYNC = {Cause.ANOTHER_APP, Cause.FUNCTIONS_GONE, Cause.FUNCTIONS_ADDED}
_HOUR = timedelta(hours=1)
_LEAST_FAILURES = 5  # before a deploy is blamed with no other evidence
_NAMES_SHOWN = 3


def diagnose_apps(environment: Environment, app_ids: Collection[int] | None = None) -> dict[App, list[Diagnosis]]:
    """For each of the engine's apps of which there is something to say."""
    apps = App.objects.filter(environment=environment, source=Source.ENGINE)
    syncs = Sync.objects.filter(app=OuterRef("id"))
    described = (apps if app_ids is None else apps.filter(id__in=app_ids)).annotate(
        sync_error=Subquery(syncs.standing().order_by("-checked_at").values("error")[:1]),
        synced_at=Subquery(syncs.filter(error="").order_by("-id").values("created_at")[:1]),
    )
    served = [app for app in described.select_related("probe", "environment").order_by("name") if app.is_served]
    activity, found = Activity(environment, served), {}
    for app in served:
        faults = _faults(activity, app, app.sync_error, app.synced_at) if activity.live(app) else ()
        found[app] = [*faults, *_removal(activity, app)]
    return {app: diagnoses for app, diagnoses in found.items() if diagnoses}


def diagnose_other_syncs(environment: Environment, explained: Collection[App]) -> Iterator[Diagnosis]:
    """Failing syncs of a URL that has no app yet, or of a source other than the engine."""
    for sync in Sync.objects.filter(environment=environment).failing():
        if not any(sync.app == app or sync.url == app.url for app in explained):
            evidence = [syncs_link(sync.app) if sync.app else Link.to("Apps", "apps", environment)]
            # The button would put a URL's password or query in the page.
            may_retry = not sync.app and sync.url and sync.url == public_url(sync.url)
            retry = Fix("Sync", reverse("sync-url", args=[environment.name]), {"url": sync.url}, "/api/syncs")
            sentence = f"Cannot sync {sync.app.name if sync.app else 'an app'}: {sync.error}"
            yield Diagnosis("sync_error", sentence, evidence, [retry] if may_retry else [])


def _faults(activity: Activity, app: App, sync_error: str | None, synced_at: datetime | None) -> Iterator[Diagnosis]:
    probe = _standing_fault(app)
    if probe and not (sync_error and probe.cause in _MENDED_BY_SYNC):
        yield _probed(activity, app, probe)
    elif sync_error:
        damage = _damage(activity, app, activity.failing(app))
        error = sync_error if sync_error.endswith((".", "?")) else f"{sync_error}."
        sentence = f"Cannot sync {app.name}: {error} Its functions stay as they were, and {damage}."
        yield Diagnosis("sync_error", sentence, [syncs_link(app), *_failing_runs(activity, app)], [sync_fix(app)])
    elif synced_at and activity.now - synced_at < _HOUR:
        yield from _failures_since(activity, app, synced_at)


def _standing_fault(app: App) -> Probe | None:
    """The last probe, if it found a fault and no sync has since changed what it judged."""
    probe: Probe | None = getattr(app, "probe", None)
    if probe is None or not probe.cause or probe.url != app.url:
        return None
    return None if probe.cause in _MENDED_BY_SYNC and probe.revision != app.revision else probe


def _probed(activity: Activity, app: App, probe: Probe) -> Diagnosis:
    place, count = [activity.environment.name, app.id], len(activity.live(app))
    if probe.cause in STOPPING:
        damage = f"so {_share(count, count, app)} {'fails' if count == 1 else 'fail'} when called"
    else:
        damage = f"and {_damage(activity, app, activity.failing(app))}"
    probed = Link(
        f"Probed {format_relative(probe.checked_at or activity.now, activity.now)}", reverse("app", args=place)
    )
    again = Fix("Probe again", reverse("probe-app", args=place), api=f"/api/apps/{quote(app.name)}/probe")
    fix = sync_fix(app) if probe.cause in _MENDED_BY_SYNC else again
    links = [probed, *_failing_runs(activity, app)]
    if probe.cause == Cause.WRONG_PATH:
        links.append(Link.to("Enter its new URL", "apps", activity.environment, moved=str(app.id)))
    return Diagnosis(probe.cause, f"{probe.problem}, {damage}; {probe.advice}.", links, [fix])


def _failures_since(activity: Activity, app: App, synced_at: datetime) -> Iterator[Diagnosis]:
    """Functions that were well in the hour before a sync, and have mostly failed since."""
    suspects = {function.id: function for function in activity.failing(app)}
    if not suspects:
        return
    (failed_before, completed_before), (failed, completed) = (
        [activity.ended(status, window, suspects) for status in (Status.FAILED, Status.COMPLETED)]
        for window in (window_from(synced_at - _HOUR, synced_at), window_from(synced_at))
    )
    broken = [
        function
        for key, function in suspects.items()
        if completed_before[key] > 9 * failed_before[key]
        and failed[key] + activity.retrying[key] >= max(_LEAST_FAILURES, completed[key] + 1)
    ]
    if broken:
        environment = activity.environment
        sentence = (
            f"Since the sync of {format_minute(synced_at)}, {_damage(activity, app, broken)}, though no probe has "
            "found a fault, so look at the new code and its settings."
        )
        errors = Link.to("Errors", "errors", environment, app=app.name, last="1h")
        fixes = [Fix.on(f"Pause {one.key}", "pause", environment, one) for one in broken if not one.paused_at]
        evidence = [errors, *_failing_runs(activity, app), syncs_link(app)]
        yield Diagnosis("failing_since_deploy", sentence, evidence, fixes[:_NAMES_SHOWN])


def _removal(activity: Activity, app: App) -> Iterator[Diagnosis]:
    """Removing a function is no fault in itself, so it needs attention only while something depends on it."""
    environment, gone, left = activity.environment, activity.removed(app), len(activity.live(app))
    removed_at = max((function.archived_at for function in gone if function.archived_at), default=None)
    if removed_at is None or was_removed_by_hand(app, removed_at):
        return
    names = {name for function in gone for trigger in function.triggers if (name := trigger.get("event"))}
    orphaned = [name for name in names if not activity.listeners.of(name)]
    window = window_from(max(removed_at + MINUTE, activity.now - _HOUR))  # its own minute has events that were heard
    unheard = Tally(environment, Measure.EVENTS, window, names=orphaned).totals("name")
    is_renamed = environment.apps.filter(url=app.url, functions__archived_at=None).exclude(id=app.id).exists()

    is_one_sync = all(function.archived_at == removed_at for function in gone)
    remover = f"{'A sync on' if is_one_sync else 'Syncs up to'} {format_minute(removed_at)}"
    sentence = f"{remover} removed {_share(len(gone), len(gone) + left, app)} ({_names(gone)})"
    evidence, is_felt = [syncs_link(app)], True
    if unheard:
        name = max(unheard, key=unheard.__getitem__)
        sentence += f", and the event {name} still comes but starts nothing"
        evidence.append(Link.to(counted(unheard[name], "event"), "events", environment, name=name, **window.query()))
    elif any(activity.failures[function.id] for function in gone):
        sentence += ", and runs of a removed function are failing"
        evidence += _failing_runs(activity, app)
    else:
        is_felt = not left and not is_renamed
    yield Diagnosis("functions_removed", f"{sentence}.", evidence, [sync_fix(app)] if is_felt else [], is_felt)


def _damage(activity: Activity, app: App, failing: list[Function]) -> str:
    if not failing:
        return f"no function of {app.name} is failing"
    total = len(activity.live(app))
    named = "" if len(failing) == total else f" ({_names(failing)})"
    return f"{_share(len(failing), total, app)} {'is' if len(failing) == 1 else 'are'} failing{named}"


def _failing_runs(activity: Activity, app: App) -> list[Link]:
    runs = RunLinks.of(activity.environment, activity.window, app=app.name, source=app.source)
    count = activity.failures_of(app)
    return [Link(counted(count, "failing run"), runs.in_window(status=["failed", "retrying"]))] if count else []


def _share(count: int, total: int, app: App) -> str:
    if count == total:
        every = {1: "the only function", 2: "both functions"}.get(total, f"all {total:,} functions")
        return f"{every} of {app.name}"
    return f"{'one' if count == 1 else f'{count:,}'} of the {total:,} functions of {app.name}"


def _names(functions: list[Function]) -> str:
    more = len(functions) - _NAMES_SHOWN
    return ", ".join(one.key for one in functions[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
