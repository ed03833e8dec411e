"""Gathers the diagnoses of a function, and everything in an environment that needs attention."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from django.db import DatabaseError, transaction

from access.models import Environment
from db.errors import cause_of
from db.queries import run_sql
from insights.alerts.attention import alert_diagnoses
from insights.diagnoses.backlog import diagnose_backlogs
from insights.diagnoses.cron import diagnose_cron, diagnose_crons
from insights.diagnoses.deploy import diagnose_apps, diagnose_other_syncs
from runs.models import App, Function, Heartbeat
from runs.why import answers
from runs.why.diagnosis import Diagnosis, Link

_LONGEST_STATEMENT = "2s"

log = logging.getLogger(__name__)


def needing_attention(environment: Environment) -> list[Diagnosis]:
    """Causes come before their effects."""
    found = [
        *_unwatched(),
        *_checked("Apps", lambda: _of_apps(environment)),
        *_checked("Alerts", lambda: alert_diagnoses(environment)),
        *_checked("Backlogs", lambda: diagnose_backlogs(environment)),
        *_checked("Schedules", lambda: diagnose_crons(environment)),
        *_checked("Runs", lambda: answers.needing_attention(environment)),
    ]
    pressing = (diagnosis for diagnosis in found if diagnosis.needs_attention)
    return list(_without_repeats(sorted(pressing, key=lambda diagnosis: diagnosis.kind != "no_engine")))


def diagnose_function(environment: Environment, function: Function) -> list[Diagnosis]:
    found = [
        *diagnose_app(environment, function.app),
        *_checked("Its backlog", lambda: diagnose_backlogs(environment, [function.id])),
        *_checked("Its schedule", lambda: diagnose_cron(environment, function)),
    ]
    return list(_without_repeats(sorted(found, key=lambda diagnosis: not diagnosis.needs_attention)))


def diagnose_app(environment: Environment, app: App) -> list[Diagnosis]:
    unwatched = _unwatched() if app.can_sync else []
    found = _checked("The app", lambda: diagnose_apps(environment, [app.id]).get(app, []))
    return [*unwatched, *_without_repeats(found)]


def _without_repeats(diagnoses: Iterable[Diagnosis]) -> Iterator[Diagnosis]:
    """Each button once. What runs say of a fault goes, if the line that has its button has told of it."""
    offered: set[object] = set()
    for diagnosis in diagnoses:
        new = {key: fix for fix in diagnosis.fixes if (key := (fix.href, *fix.fields.items())) not in offered}
        offered.update(new)
        if new or diagnosis.kind not in ("app_unreachable", "paused"):
            yield replace(diagnosis, fixes=list(new.values()))


def _of_apps(environment: Environment) -> Iterator[Diagnosis]:
    by_app = diagnose_apps(environment)
    for diagnoses in by_app.values():
        yield from diagnoses
    explained = {app for app, diagnoses in by_app.items() if any(one.needs_attention for one in diagnoses)}
    yield from diagnose_other_syncs(environment, explained)


def _unwatched() -> list[Diagnosis]:
    if "worker" in Heartbeat.living_roles():
        return []
    sentence = "Apps and backlogs could not be checked, because none of Stepwell's workers is running."
    return [Diagnosis("unchecked", sentence, [Link("Health", "/health")])]


def _checked(subject: str, check: Callable[[], Iterable[Diagnosis]]) -> list[Diagnosis]:
    """One that fails or is slow says so, and takes no other with it."""
    try:
        with transaction.atomic():
            run_sql(f"SET LOCAL statement_timeout = '{_LONGEST_STATEMENT}'")
            return list(check())
    except DatabaseError as error:
        cause = cause_of(error)
    except Exception as error:
        log.exception("%s could not be checked", subject)
        cause = f"{type(error).__name__}, which is in the server's log"
    return [Diagnosis("unchecked", f"{subject} could not be checked: {cause}.")]
