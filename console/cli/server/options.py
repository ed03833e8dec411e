"""The options of `dev`, `demo` and `start`."""

from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_network
from pathlib import Path
from urllib.parse import urlsplit

import click

from console.cli.options import Decorator, database_options, option, options
from sources.temporal.namespaces.addresses import read_target

ROLES = ("web", "engine", "worker")
_BROKER_SCHEMES = ("redis", "rediss", "redis+socket", "amqp", "amqps")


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
    max_calls: int
    stop_timeout: float
    broker_url: str | None
    log_format: str
    base_url: str | None = None
    health_port: int | None = None
    trusted_proxy: tuple[str, ...] = ()
    allowed_host: tuple[str, ...] = ()
    role: tuple[str, ...] = ()

    @property
    def roles(self) -> list[str]:
        return [name for name in ROLES if name in (self.role or ROLES)]


def _is_web_address(url: str) -> bool:
    with suppress(ValueError):
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and url.split() == [url]
    return False


def _check_urls(_context: click.Context, _option: click.Parameter, urls: tuple[str, ...]) -> tuple[str, ...]:
    for url in urls:
        if not _is_web_address(url):
            raise click.BadParameter(f'"{url}" is not a serve URL such as http://127.0.0.1:8000/api/inngest.')
    return urls


def _check_base_url(_context: click.Context, _option: click.Parameter, url: str | None) -> str | None:
    if url is None:
        return None
    if not _is_web_address(url) or any(urlsplit(url.rstrip("/"))[2:]) or "@" in url:
        raise click.BadParameter("Give a scheme and a host with no path, such as https://stepwell.example.com.")
    return "{}://{}".format(*urlsplit(url.lower()))


def _check_broker_url(_context: click.Context, _option: click.Parameter, url: str | None) -> str | None:
    with suppress(ValueError):
        if not url or ((parts := urlsplit(url)).scheme in _BROKER_SCHEMES and parts.port != 0):
            return url
    raise click.BadParameter("Give a URL such as redis://host:6379/0.")  # not quoted back: it may hold a password


def _check_networks(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> tuple[str, ...]:
    try:
        return tuple(str(ip_network(text, strict=False)) for text in texts)
    except ValueError as error:
        raise click.BadParameter(f"{error}.") from None


def _read_targets(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> list[tuple[str, str]]:
    try:
        return [read_target(text) for text in texts]
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _check_seconds(_context: click.Context, _option: click.Parameter, seconds: float | None) -> float | None:
    if seconds is not None and not 0 <= seconds <= 86_400:
        raise click.BadParameter("Give a number of seconds from 0 to 86400.")
    return seconds


def _seconds(name: str, help_text: str, default: float | None = None) -> Decorator:
    return option(name, type=float, default=default, callback=_check_seconds, metavar="SECONDS", help=help_text)


broker_option = option(
    "--broker-url", callback=_check_broker_url, help="Keep Celery's queue in this Redis or RabbitMQ."
)


def _server_options(host_help: str, stop_timeout: float, log_format: str) -> Decorator:
    return options(
        option("--host", default="127.0.0.1", help=host_help),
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
        option("--event-key", help="Require an event key, and accept this one."),
        option("--signing-key", help="Sign calls with this key, and require it of apps."),
        _seconds("--retry-interval", "Retry after this long instead of backing off."),
        option("--max-calls", type=click.IntRange(1, 20_000), default=1_000, help="To one function at once."),
        _seconds("--stop-timeout", "How long a stop waits for the calls in flight.", stop_timeout),
        broker_option,
        option("--log-format", type=click.Choice(["text", "json"]), default=log_format),
    )


dev_options = _server_options("A loopback address to listen on.", stop_timeout=5, log_format="text")
start_options = options(
    _server_options("The address to listen on; 0.0.0.0 for all.", stop_timeout=25, log_format="json"),
    option("--base-url", callback=_check_base_url, help="Where people and apps reach Stepwell, if not at --host."),
    option("--allowed-host", multiple=True, help="A further host name for the pages. May be repeated."),
    option(
        "--trusted-proxy",
        multiple=True,
        callback=_check_networks,
        help="An address or network whose X-Forwarded-For is believed. May be repeated.",
    ),
    option("--health-port", type=click.IntRange(1, 65535), help="Answer probes about this command's roles here."),
    option("--role", type=click.Choice(ROLES), multiple=True, help="Run only this part. May be repeated."),
)
