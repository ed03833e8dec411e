"""The database and environment on which a terminal command acts, with or without a running server."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from console import postgres
from console.cli.options import database_options, option, options

if TYPE_CHECKING:
    from access.models import Environment

_DEV = "dev"

target_options = options(database_options, option("--environment", default=_DEV, help="The environment's name."))


@contextmanager
def open_environment(
    data_dir: Path | None, database_url: str | None, environment: str, create: bool = False
) -> Iterator["Environment"]:
    """With `create`, a data directory that does not exist yet is made, and the environment that `dev` shows."""
    from console.startup import django_on

    data_dir = data_dir or postgres.home() / "dev"
    with ExitStack() as stack:
        url = database_url or postgres.database_url(data_dir)
        if url is None:
            if not create and not data_dir.is_dir():
                raise click.ClickException(
                    f"There is no Stepwell data in {data_dir}. Give --data-dir or --database-url."
                )
            url = stack.enter_context(postgres.EmbeddedPostgres(data_dir)).url
        stack.enter_context(django_on(url))
        from django.http import Http404

        from access.models import Environment
        from events.store import EventRefused
        from runs.control import Refused
        from ui.filters import InvalidFilter

        if create and environment == _DEV:
            Environment.objects.get_or_create(name=environment)
        found = Environment.objects.filter(name=environment).first()
        if found is None:
            raise click.ClickException(f'There is no environment named "{environment}".')
        try:
            yield found
        except (EventRefused, Http404, InvalidFilter, Refused) as error:
            raise click.ClickException(str(error)) from None
        except UnicodeEncodeError as error:
            raise click.ClickException(f"{error.object!a} is not valid {error.encoding.upper()} text.") from None
