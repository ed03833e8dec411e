"""The life of a server command: a database, listeners, Django, and then its roles until a signal stops them."""

import gc
import logging
import multiprocessing
import signal
import socket
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from console import logs, paths
from console.cli.server.databases import Database, embedded_database
from console.cli.server.listeners import listen, url_of
from console.cli.server.options import ServerOptions
from console.cli.server.welcome import welcome
from console.cli.signals import STOP_SIGNALS
from console.postgres import PostgresError
from console.supervision.probes import answer_probes
from console.supervision.roles import Role, import_shared
from console.supervision.supervisor import TICK_SECONDS, Supervisor

if TYPE_CHECKING:
    from access.models import Environment

_SECONDS_TO_LEAVE_BALANCER = 3
_SECONDS_BETWEEN_REPORTS = 30

log = logging.getLogger(__name__)


@contextmanager
def until_stopped(chosen: ServerOptions) -> Iterator[ExitStack]:
    def stop(*_: object) -> None:
        # Once: a second signal must not break into the orderly stop.
        for number in STOP_SIGNALS:
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    for number in STOP_SIGNALS:
        signal.signal(number, stop)
    multiprocessing.current_process().name = "supervisor"
    logs.start_logging(chosen.log_format)
    try:
        with suppress(KeyboardInterrupt), ExitStack() as stack:
            yield stack
    except (click.ClickException, PostgresError) as error:
        if chosen.log_format != "json":
            raise
        log.error("%s", error)
        sys.exit(1)


class Server:
    """All that it opens is closed with `stack`."""

    def __init__(self, stack: ExitStack, chosen: ServerOptions, mode: str, data_dir: Path) -> None:
        self._stack, self._chosen, self._mode, self._data_dir = stack, chosen, mode, data_dir
        if chosen.database_url:
            self._database = Database(chosen.database_url)
        else:
            embedded = embedded_database(data_dir, may_share=bool(chosen.role), relay_log=mode != "dev")
            self._database = stack.enter_context(embedded)
        self._sockets: list[socket.socket] = []
        self._web = self.listen(chosen.host, chosen.port) if "web" in chosen.roles else None
        self._probes = self.listen(chosen.host, chosen.health_port, "--health-port") if chosen.health_port else None
        self._url = url_of(self._web) if self._web else None
        self.base_url = chosen.base_url or self._url or ""

    def listen(self, host: str, port: int, port_option: str = "--port") -> socket.socket:
        self._sockets.append(self._stack.enter_context(listen(host, port, port_option)))
        return self._sockets[-1]

    def prepare(self, sdk_urls: Sequence[str]) -> "Environment":
        """Sets Django up on a database that is ready for the roles."""
        from console.startup import django_on, secret_key

        chosen = self._chosen
        settings = {
            "mode": self._mode,
            "base_url": self.base_url,
            "data_dir": str(self._data_dir),
            "sdk_url": " ".join(sdk_urls),
            "retry_interval": "" if chosen.retry_interval is None else str(chosen.retry_interval),
            "max_calls": str(chosen.max_calls),
            "stop_timeout": str(chosen.stop_timeout),
            "broker_url": chosen.broker_url or "",
            "trusted_proxy": " ".join(chosen.trusted_proxy),
            "allowed_host": " ".join(chosen.allowed_host),
            "secret_key": secret_key(self._data_dir, self._database.url),
        }
        self._stack.enter_context(django_on(self._database.url, **settings))
        if self._web:
            with suppress(OSError):  # it only serves the links that other commands print
                (self._data_dir / paths.ADDRESS_FILE).write_text(self.base_url)
        return _prepare_environment(chosen)

    def run(self, advice: list[str], *more_roles: Role) -> None:
        roles = [Role(name, self._web if name == "web" else None) for name in self._chosen.roles]
        _disconnect()
        gc.collect()  # what migrations leave behind, which every role would otherwise inherit
        if len(roles) > 1:
            import_shared()
        supervisor = Supervisor([*roles, *more_roles], self._sockets, self._chosen.stop_timeout)
        self._stack.callback(supervisor.stop, self._outlast_callers)
        report_at = time.monotonic() + _SECONDS_BETWEEN_REPORTS
        while unready := supervisor.pulses.unready():
            for name in supervisor.failed_roles():
                raise click.ClickException(f"The {name} process failed to start; its message is above.")
            if time.monotonic() > report_at:
                log.warning("Not ready yet: %s", ", ".join(unready))
                report_at += _SECONDS_BETWEEN_REPORTS
            self._tick(supervisor, TICK_SECONDS / 5)
        click.echo(welcome(self._url, advice, self._data_dir, self._chosen))
        while True:
            self._tick(supervisor, TICK_SECONDS)

    def _tick(self, supervisor: Supervisor, seconds: float) -> None:
        self._database.tend()
        supervisor.tend(seconds)
        if self._probes:
            answer_probes(self._probes, supervisor.pulses, seconds)
        else:
            time.sleep(seconds)

    def _outlast_callers(self, deadline: float) -> None:
        """A web role that is one of several serves until its balancer has noticed and other engines have stopped."""
        from db.errors import TRANSIENT_ERRORS
        from engine.role.stopping import is_any_engine_stopping

        if self._web and self._mode != "dev" and (self._chosen.role or self._chosen.database_url):
            time.sleep(max(0, min(_SECONDS_TO_LEAVE_BALANCER, deadline - time.monotonic())))
            with suppress(*TRANSIENT_ERRORS):
                while time.monotonic() < deadline and is_any_engine_stopping():
                    time.sleep(TICK_SECONDS)


def _disconnect() -> None:
    """A role must inherit neither a connection nor the pool, whose threads a fork leaves behind."""
    from django.db import connection

    connection.close()
    connection.close_pool()  # type: ignore[attr-defined]


def _prepare_environment(chosen: ServerOptions) -> "Environment":
    from django.conf import settings

    from access.audit import Actor
    from access.keys import parse_signing_key, use_option_keys
    from access.models import Environment
    from sources.temporal.namespaces.actions import Settings, add_namespace

    try:
        if chosen.signing_key:
            parse_signing_key(chosen.signing_key)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--signing-key") from None
    environment, _ = Environment.objects.get_or_create(name=settings.DEFAULT_ENVIRONMENT)
    if settings.DEV_MODE:
        use_option_keys(environment, chosen.event_key, chosen.signing_key)
    else:
        _add_keys(environment, chosen)
    for address, name in chosen.temporal:
        add_namespace(Actor(environment, "Command line"), Settings(address, name))
    return environment


def _add_keys(environment: "Environment", chosen: ServerOptions) -> None:
    """What is new is printed at once, since it is shown only once and a role may yet fail to start."""
    from access import first_start
    from access.keys import add_option_keys
    from console.lost_key import require_signing_keys, unsigned_environments

    for warning in add_option_keys(environment, chosen.event_key, chosen.signing_key):
        log.warning("%s", warning)
    if "engine" in chosen.roles:
        require_signing_keys()
    if "web" in chosen.roles:
        # In place of a lost key, one made unasked would let an engine call apps that do not have it.
        has_lost_key = environment.name in unsigned_environments()
        if lines := first_start.prepare(environment, make_keys=not has_lost_key):
            click.echo("\n".join(["", *lines]))
