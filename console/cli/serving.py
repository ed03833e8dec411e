"""The life of a server command: a database, a listener, Django, and then its roles until a signal stops them."""

import http.client
import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from console import paths
from console.cli.databases import Database, embedded_database
from console.cli.listeners import listen, url_of
from console.cli.server_options import ROLES, ServerOptions
from console.cli.signals import STOP_SIGNALS
from console.cli.welcome import welcome
from console.supervisor import Role, Supervisor

if TYPE_CHECKING:
    from access.models import Environment

_SECONDS_TO_START = 120


@contextmanager
def until_stopped() -> Iterator[ExitStack]:
    def stop(*_: object) -> None:
        # Once: a second signal must not break into the orderly stop.
        for number in STOP_SIGNALS:
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    for number in STOP_SIGNALS:
        signal.signal(number, stop)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        yield stack


class Server:
    """All that it opens is closed with `stack`."""

    def __init__(self, stack: ExitStack, chosen: ServerOptions, mode: str, data_dir: Path) -> None:
        self._stack, self._chosen, self._mode, self._data_dir = stack, chosen, mode, data_dir
        self._roles = [name for name in ROLES if name in (chosen.role or ROLES)]
        if chosen.database_url:
            self._database = Database(chosen.database_url)
        else:
            self._database = stack.enter_context(embedded_database(data_dir, may_share=bool(chosen.role)))
        self._listener = stack.enter_context(listen(chosen.host, chosen.port)) if "web" in self._roles else None
        self._url = url_of(self._listener) if self._listener else None
        self.base_url = chosen.base_url or self._url or ""

    def prepare(self, sdk_urls: Sequence[str]) -> "Environment":
        from console.startup import django_on, secret_key

        chosen = self._chosen
        settings = {
            "mode": self._mode,
            "base_url": self.base_url,
            "data_dir": str(self._data_dir),
            "sdk_url": " ".join(sdk_urls),
            "retry_interval": "" if chosen.retry_interval is None else str(chosen.retry_interval),
            "stop_timeout": str(chosen.stop_timeout),
            "secret_key": secret_key(self._data_dir),
        }
        self._stack.enter_context(django_on(self._database.url, **settings))
        if self._listener:
            with suppress(OSError):  # it only serves the links that other commands print
                (self._data_dir / paths.ADDRESS_FILE).write_text(self.base_url)
        return _prepare_environment(chosen)

    def run(self, advice: list[str], *more_roles: Role) -> None:
        fds = (self._listener.fileno(),) if self._listener else ()
        roles = [Role(name, tuple(map(str, fds)), fds) if name == "web" else Role(name) for name in self._roles]
        directory = self._data_dir if self._data_dir.is_dir() else Path("/")
        supervisor = self._stack.enter_context(Supervisor([*roles, *more_roles], directory, self._chosen.stop_timeout))
        self._wait_until_ready(supervisor)
        click.echo(welcome(self._url, advice, self._data_dir, self._chosen))
        while True:
            time.sleep(0.5)
            self._database.tend()
            supervisor.restart_stopped()

    def _wait_until_ready(self, supervisor: Supervisor) -> None:
        deadline = time.monotonic() + _SECONDS_TO_START
        while time.monotonic() < deadline:
            for role in supervisor.stopped_roles():
                raise click.ClickException(f"The {role.name} process failed to start; its message is above.")
            if self._url is None:
                return
            with suppress(OSError), closing(http.client.HTTPConnection(self._url[7:], timeout=2)) as web:
                web.request("GET", "/health")
                if web.getresponse().status == 200 or self._chosen.role:
                    return
            time.sleep(0.1)
        raise click.ClickException(f"Stepwell was not ready after {_SECONDS_TO_START} seconds.")


def _prepare_environment(chosen: ServerOptions) -> "Environment":
    from django.conf import settings
    from django.db import IntegrityError

    from access.audit import Actor
    from access.keys import add_key, parse_signing_key, use_option_keys
    from access.models import Environment, Key
    from runs.models import Heartbeat
    from sources.temporal.namespaces.actions import Settings, add_namespace

    try:
        if chosen.signing_key:
            parse_signing_key(chosen.signing_key)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--signing-key") from None
    environment, _ = Environment.objects.get_or_create(name=settings.DEFAULT_ENVIRONMENT)
    if settings.DEV_MODE:
        use_option_keys(environment, chosen.event_key, chosen.signing_key)
        Heartbeat.objects.all().delete()  # so that /health speaks for this start and not the last
    else:
        for kind, secret in ((Key.Kind.EVENT, chosen.event_key), (Key.Kind.SIGNING, chosen.signing_key)):
            if secret:
                with suppress(IntegrityError):  # it is known already
                    add_key(environment, kind, secret, from_options=True)
    for address, name in chosen.temporal:
        add_namespace(Actor(environment, "Command line"), Settings(address, name))
    return environment
