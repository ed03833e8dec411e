"""`stepwell dev` and `stepwell demo`."""

import errno
import http.client
import os
import signal
import socket
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import click

from console import paths, postgres
from console.cli.options import database_options, option, options
from console.cli.seed import fill_demo
from console.cli.signals import STOP_SIGNALS
from console.samples.example import shop_apps
from console.supervisor import Role, Supervisor
from sources.temporal.namespaces.addresses import read_target

if TYPE_CHECKING:
    from access.models import Environment

_SECONDS_TO_START = 120
_DEMO_RETRY_INTERVAL = 1.0


@dataclass
class ServerOptions:
    host: str
    port: int
    data_dir: Path | None
    database_url: str | None
    temporal: list[tuple[str, str]]
    sdk_url: tuple[str, ...]
    event_key: str | None
    signing_key: str | None
    retry_interval: float | None


def _check_urls(_context: click.Context, _option: click.Parameter, urls: tuple[str, ...]) -> tuple[str, ...]:
    for url in urls:
        with suppress(ValueError):
            parts = urlsplit(url)
            if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.split() == [url]:
                continue
        raise click.BadParameter(f'"{url}" is not a serve URL such as http://127.0.0.1:8000/api/inngest.')
    return urls


def _read_targets(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> list[tuple[str, str]]:
    try:
        return [read_target(text) for text in texts]
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _check_interval(_context: click.Context, _option: click.Parameter, seconds: float | None) -> float | None:
    if seconds is not None and not 0 <= seconds <= 86_400:
        raise click.BadParameter("Give a number of seconds from 0 to 86400.")
    return seconds


_server_options = options(
    option("--host", default="127.0.0.1", help="A loopback address to listen on."),
    option("--port", type=click.IntRange(0, 65535), default=8288, help="0 picks a free one."),
    option("--sdk-url", "-u", multiple=True, callback=_check_urls, help="An app's serve URL. May be repeated."),
    option(
        "--temporal",
        multiple=True,
        callback=_read_targets,
        metavar="HOST:PORT[/NAMESPACE]",
        help="Follow this Temporal namespace. May be repeated.",
    ),
    database_options,
    option("--event-key", help="Accept only this event key."),
    option("--signing-key", help="Sign calls with this key, and require it of apps."),
    option(
        "--retry-interval",
        type=float,
        callback=_check_interval,
        metavar="SECONDS",
        help="Retry after this long instead of backing off.",
    ),
)


@click.command()
@_server_options
def dev(**given: Any) -> None:
    """Run everything on this machine, with no login."""
    _serve(ServerOptions(**given), with_shop=False)


@click.command()
@_server_options
def demo(**given: Any) -> None:
    """Run `dev` with an example shop and live traffic, in a data directory of its own."""
    chosen = ServerOptions(**given)
    if chosen.retry_interval is None:
        chosen.retry_interval = _DEMO_RETRY_INTERVAL
    _serve(chosen, with_shop=True)


def _serve(chosen: ServerOptions, with_shop: bool) -> None:
    from console.startup import django_on, secret_key

    for stop in STOP_SIGNALS:
        signal.signal(stop, _stop)
    data_dir = chosen.data_dir or postgres.home() / ("demo" if with_shop else "dev")
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        embedded = None if chosen.database_url else stack.enter_context(postgres.EmbeddedPostgres(data_dir))
        listener = stack.enter_context(_listen(chosen.host, chosen.port))
        base_url = _url(listener)
        roles = [Role("web", (str(listener.fileno()),), (listener.fileno(),)), Role("engine"), Role("worker")]
        sdk_urls = list(chosen.sdk_url)
        if with_shop:
            shop = stack.enter_context(_listen("127.0.0.1", 0))
            sdk_urls += [f"{_url(shop)}{path}" for path in shop_apps()]
            roles.append(_shop_role(shop, base_url, chosen))

        settings = {
            "mode": "dev",
            "base_url": base_url,
            "data_dir": str(data_dir),
            "sdk_url": " ".join(sdk_urls),
            "retry_interval": "" if chosen.retry_interval is None else str(chosen.retry_interval),
            "secret_key": secret_key(data_dir),
        }
        stack.enter_context(django_on(embedded.url if embedded else chosen.database_url or "", **settings))
        with suppress(OSError):  # it only serves the links that other commands print
            (data_dir / paths.ADDRESS_FILE).write_text(base_url)
        environment = _prepare_environment(chosen)
        if with_shop:
            fill_demo(environment, _url(shop))  # before any live run, which would hide the gap
        supervisor = stack.enter_context(Supervisor(roles, data_dir if data_dir.is_dir() else Path("/")))
        _wait_until_ready(listener, supervisor)
        click.echo(_welcome(base_url, data_dir, chosen, with_shop))
        while True:
            time.sleep(0.5)
            if embedded and embedded.revive():
                click.echo("PostgreSQL had stopped, and has been started again.", err=True)
            supervisor.restart_stopped()


def _stop(*_: object) -> None:
    # Once: a second signal must not break into the orderly stop.
    for stop in STOP_SIGNALS:
        signal.signal(stop, lambda *_: None)
    raise KeyboardInterrupt


def _listen(host: str, port: int) -> socket.socket:
    from access.local import is_loopback

    if not is_loopback(host):
        raise click.ClickException(f"There is no login in dev mode, so it listens only on loopback, not on {host}.")
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        cause = "it is already in use" if error.errno == errno.EADDRINUSE else os.strerror(error.errno or 0)
        raise click.ClickException(f"Cannot listen on port {port}: {cause}. Choose another with --port.") from None


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _shop_role(listener: socket.socket, base_url: str, chosen: ServerOptions) -> Role:
    # Each is set, so that none left in the user's shell can send the shop's traffic to a real account.
    environment = dict.fromkeys(
        ("INNGEST_DEV", "INNGEST_BASE_URL", "INNGEST_API_BASE_URL", "INNGEST_EVENT_API_BASE_URL"), base_url
    )
    environment |= {
        "INNGEST_EVENT_KEY": chosen.event_key or "demo",
        "INNGEST_SIGNING_KEY": chosen.signing_key or "00",
        "INNGEST_SERVE_ORIGIN": _url(listener),
    }
    return Role("shop", ("--fd", str(listener.fileno())), (listener.fileno(),), environment)


def _prepare_environment(chosen: ServerOptions) -> "Environment":
    from django.conf import settings

    from access.audit import Actor
    from access.keys import parse_signing_key, use_option_keys
    from access.models import Environment
    from runs.models import Heartbeat
    from sources.temporal.namespaces.actions import Settings, add_namespace

    try:
        if chosen.signing_key:
            parse_signing_key(chosen.signing_key)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--signing-key") from None
    environment, _ = Environment.objects.get_or_create(name=settings.DEFAULT_ENVIRONMENT)
    use_option_keys(environment, chosen.event_key, chosen.signing_key)
    for address, name in chosen.temporal:
        add_namespace(Actor(environment, "Command line"), Settings(address, name))
    Heartbeat.objects.all().delete()  # so that /health speaks for this start and not the last
    return environment


def _wait_until_ready(listener: socket.socket, supervisor: Supervisor) -> None:
    host, port = listener.getsockname()[:2]
    deadline = time.monotonic() + _SECONDS_TO_START
    while time.monotonic() < deadline:
        for role in supervisor.stopped_roles():
            raise click.ClickException(f"The {role.name} process failed to start; its message is above.")
        with suppress(OSError), closing(http.client.HTTPConnection(host, port, timeout=2)) as web:
            web.request("GET", "/health")
            if web.getresponse().status == 200:
                return
        time.sleep(0.1)
    raise click.ClickException(f"Stepwell was not ready after {_SECONDS_TO_START} seconds.")


def _welcome(base_url: str, data_dir: Path, chosen: ServerOptions, with_shop: bool) -> str:
    from django.conf import settings

    from ui.formats import public_url

    lines = ["", f"Stepwell is ready at {click.style(base_url, bold=True)}", ""]
    if with_shop:
        lines += ["An example shop is sending traffic. Open a failed payment and press Replay.", ""]
    lines += [f"To connect {'your own' if with_shop else 'an'} app, start it with INNGEST_DEV={settings.INNGEST_DEV}"]
    if chosen.sdk_url:
        lines += [
            f"Its functions are picked up from {public_url(url)} whenever it is running." for url in chosen.sdk_url
        ]
    else:
        lines += ["and give Stepwell its serve URL: stepwell dev -u http://127.0.0.1:8000/api/inngest"]
    if chosen.temporal:
        lines += ["", *(f"Temporal's workflows are followed at {address}/{name}." for address, name in chosen.temporal)]
    where = "the database that you gave" if chosen.database_url else data_dir
    return "\n".join([*lines, "", f"Data is kept in {where}. Press Ctrl-C to stop.", ""])
