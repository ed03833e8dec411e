"""The database and environment on which a terminal command acts, with or without a running server."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from console import postgres
from console.cli.options import database_options, option, options

if TYPE_CHECKING:
    from access.models import Environment

_DEV, _PRODUCTION = "dev", "production"  # each names an environment, and a default data directory

target_options = options(
    database_options, option("--environment", help="The environment's name, if not the one that the server opens.")
)


def default_data_dir() -> Path:
    """That of `dev`, unless only that of `start` is there, or only `start` is running."""
    dev, production = postgres.home() / _DEV, postgres.home() / _PRODUCTION
    if production.is_dir() and (
        not dev.is_dir() or (postgres.database_url(production) and not postgres.database_url(dev))
    ):
        return production
    return dev


def installed_data_dir() -> Path:
    """For the commands that look after an installation: that of `start` if it is there, running or not."""
    production = postgres.home() / _PRODUCTION
    return production if production.is_dir() else default_data_dir()


@contextmanager
def open_database(data_dir: Path | None, database_url: str | None, create: bool = False) -> Iterator[None]:
    """Sets Django up. With `create`, a data directory that does not exist yet is made."""
    from console.startup import django_on

    data_dir = data_dir or default_data_dir()
    with (
        database_of(data_dir, database_url, create) as url,
        django_on(url, data_dir=str(data_dir)),
    ):
        yield


@contextmanager
def database_of(data_dir: Path, database_url: str | None, create: bool = False) -> Iterator[str]:
    """Its URL. An embedded one that is not running is started for the length of the block."""
    if url := database_url or postgres.database_url(data_dir):
        yield url
    elif create or data_dir.is_dir():
        with postgres.EmbeddedPostgres(data_dir) as embedded:
            yield embedded.url
    else:
        raise click.ClickException(f"There is no Stepwell data in {data_dir}. Give --data-dir or --database-url.")


@contextmanager
def open_environment(
    data_dir: Path | None, database_url: str | None, environment: str | None, create: bool = False
) -> Iterator["Environment"]:
    """With `create`, a data directory that does not exist yet is made, and the environment that `dev` shows."""
    with open_database(data_dir, database_url, create):
        from django.http import Http404

        from access.models import Environment
        from console.startup import read_stamp
        from events.store import EventRefused
        from runs.control import Refused
        from ui.filters import InvalidFilter

        is_production = read_stamp().is_production
        environment = environment or (_PRODUCTION if is_production else _DEV)
        if create and environment == _DEV and not is_production:
            Environment.objects.get_or_create(name=environment)
        found = Environment.objects.filter(name=environment).first()
        if found is None:
            names = ", ".join(Environment.objects.order_by("name").values_list("name", flat=True))
            advice = f" Choose from {names}." if names else ""
            raise click.ClickException(f'There is no environment named "{environment}".{advice}')
        try:
            yield found
        except (EventRefused, Http404, InvalidFilter, Refused) as error:
            raise click.ClickException(str(error)) from None
        except UnicodeEncodeError as error:
            raise click.ClickException(f"{error.object!a} is not valid {error.encoding.upper()} text.") from None
