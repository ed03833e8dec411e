"""`stepwell dev`, `demo` and `start`."""

import os
import socket
from contextlib import ExitStack
from typing import Any

import click

from console import postgres
from console.cli.seed import fill_demo
from console.cli.server.databases import wait_for_database
from console.cli.server.listeners import url_of
from console.cli.server.options import ServerOptions, dev_options, start_options
from console.cli.server.serving import Server, until_stopped
from console.cli.server.welcome import dev_advice
from console.samples.example import shop_apps
from console.supervision.roles import Role

_DEMO_RETRY_INTERVAL = 1.0


@click.command()
@dev_options
def dev(**given: Any) -> None:
    """Run everything on this machine, with no login."""
    chosen = ServerOptions(**given)
    with until_stopped(chosen) as stack:
        server = _dev_server(stack, chosen, "dev")
        server.prepare(chosen.sdk_url)
        server.run(dev_advice(chosen, with_shop=False))


@click.command()
@dev_options
def demo(**given: Any) -> None:
    """Run `dev` with an example shop and live traffic, in a data directory of its own."""
    chosen = ServerOptions(**given)
    if chosen.retry_interval is None:
        chosen.retry_interval = _DEMO_RETRY_INTERVAL
    with until_stopped(chosen) as stack:
        server = _dev_server(stack, chosen, "demo")
        shop = server.listen("127.0.0.1", 0)
        environment = server.prepare([*chosen.sdk_url, *(f"{url_of(shop)}{path}" for path in shop_apps())])
        fill_demo(environment, url_of(shop))  # before any live run, which would hide the gap
        server.run(dev_advice(chosen, with_shop=True), _shop_role(shop, server.base_url, chosen))


@click.command()
@start_options
def start(**given: Any) -> None:
    """Run in production, where a login and keys are required."""
    chosen = ServerOptions(**given)
    if chosen.database_url and not os.environ.get("STEPWELL_SECRET_KEY"):
        raise click.ClickException(
            "With --database-url, set STEPWELL_SECRET_KEY, to the same value on every machine: it encrypts the "
            "secrets in the database. `openssl rand -hex 32` makes one."
        )
    with until_stopped(chosen) as stack:
        if chosen.database_url:
            wait_for_database(chosen.database_url)
        server = Server(stack, chosen, "production", chosen.data_dir or postgres.home() / "production")
        server.prepare(chosen.sdk_url)
        server.run([])


def _dev_server(stack: ExitStack, chosen: ServerOptions, directory: str) -> Server:
    from access.local import is_loopback

    if not is_loopback(chosen.host):
        raise click.ClickException(
            f"There is no login in dev mode, so it listens only on loopback, not on {chosen.host}. "
            "`stepwell start` listens anywhere."
        )
    return Server(stack, chosen, "dev", chosen.data_dir or postgres.home() / directory)


def _shop_role(listener: socket.socket, base_url: str, chosen: ServerOptions) -> Role:
    # Each is set, so that none left in the user's shell can send the shop's traffic to a real account.
    environment = dict.fromkeys(
        ("INNGEST_DEV", "INNGEST_BASE_URL", "INNGEST_API_BASE_URL", "INNGEST_EVENT_API_BASE_URL"), base_url
    )
    environment |= {
        "INNGEST_EVENT_KEY": chosen.event_key or "demo",
        "INNGEST_SIGNING_KEY": chosen.signing_key or "00",
        "INNGEST_SERVE_ORIGIN": url_of(listener),
    }
    return Role("shop", listener, environment)
