"""The checks that need Stepwell's tables."""

from collections.abc import Iterator

from django.conf import settings
from django.contrib.auth.models import User
from kombu.exceptions import OperationalError

from access.keys import keyring
from access.models import Environment, Key
from console.doctor.findings import Finding, ok, problem, warning
from console.lost_key import unsigned_environments
from db.queries import connected_roles
from engine.syncing.probing import probe_apps
from engine.syncing.watching import served_apps
from insights.metrics.broker import count_waiting_tasks
from insights.queries import confinement, readers
from insights.queries.errors import Off
from runs.models import Heartbeat
from ui.formats import counted, public_url

_WITHOUT = {
    "web": "no event is accepted",
    "engine": "no run starts or goes on",
    "worker": "bulk actions, alerts, retention and Temporal's sync stand still",
}
_LONG_QUEUE = 1_000


def check_keys() -> Iterator[Finding]:
    if settings.DEV_MODE:
        yield ok("This is a database of `stepwell dev`, which needs no keys.")
        return
    if not User.objects.filter(is_superuser=True, is_active=True).exists():
        yield warning("Nobody administers this site. Run `stepwell user add NAME --site-admin`.")
    in_use = [settings.DEFAULT_ENVIRONMENT, *unsigned_environments()]
    for environment in Environment.objects.order_by("name"):
        held = set(environment.keys.filter(revoked_at=None).values_list("kind", flat=True))
        missing = [kind.label for kind in (Key.Kind.EVENT, Key.Kind.SIGNING) if kind not in held]
        for label in missing:
            yield (problem if environment.name in in_use else warning)(
                f"{environment.name} has no {label}, which an app needs. Make one under Settings, Keys."
            )
        if not missing:
            yield ok(f"{environment.name} has an event key and a signing key.")


def check_apps() -> Iterator[Finding]:
    served = served_apps().select_related("environment").order_by("environment", "name")
    # The others are never called, and `check_keys` has said why.
    apps = [app for app in served if settings.DEV_MODE or keyring().signing_key(app.environment_id)]
    if not apps:
        yield ok("There is no app to ask.")
    for app, found in zip(apps, probe_apps(apps), strict=True):
        name = f"{app.name} ({app.environment.name})"
        yield problem(f"{name}: {found.sentence}") if found else ok(f"{name} answers at {public_url(app.url)}.")


def check_processes() -> Iterator[Finding]:
    connected = connected_roles()
    working = Heartbeat.living_roles() | {"web"}
    for role, cost in _WITHOUT.items():
        if not connected[role]:
            command = "stepwell dev" if settings.DEV_MODE else f"stepwell start --role {role}"
            yield problem(f"No {role} process is connected, so {cost}. Run `{command}`.")
        elif role not in working:
            advice = "Read its log" + ", and check that it reaches the broker" * (role == "worker")
            yield problem(f"No {role} process has done any work lately, so {cost}. {advice}.")
        else:
            yield ok(f"{counted(connected[role], role if role != 'web' else 'web server')} running.")


def check_broker() -> Iterator[Finding]:
    where = f"at {public_url(settings.BROKER_URL)}" if settings.BROKER_URL else "in PostgreSQL"
    try:
        waiting = count_waiting_tasks(patience=2)
    except OperationalError as error:
        yield problem(f"Cannot reach the broker {where}: {str(error).rstrip('.')}. Start it, or correct --broker-url.")
        return
    said = f"The queue {where} holds {counted(waiting, 'task')}."
    yield ok(said) if waiting < _LONG_QUEUE else warning(f"{said} Start more workers, or see what slows them.")


def check_insights() -> Iterator[Finding]:
    try:
        installation = confinement.inspect()
        for environment in Environment.objects.all():
            readers.try_login(installation, environment)
    except Off as error:
        yield problem(str(error))
    else:
        yield ok("Queries are confined to their environment.")
