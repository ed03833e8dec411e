"""The `stepwell` command. Django is imported only once a command needs it, so that --help is instant."""

import os
from typing import Any

import click

from console.cli.backup import backup, restore
from console.cli.doctor import doctor
from console.cli.secret_key import forget_secret_key
from console.cli.seed import seed
from console.cli.server.commands import demo, dev, start
from console.cli.sql import sql
from console.cli.terminal import runs, send
from console.cli.titles import hide_secrets
from console.cli.transfer import export, import_files
from console.cli.users import user
from console.collector import calm_collector, skip_last_collection
from console.postgres import PostgresError


class _Group(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except PostgresError as error:
            raise click.ClickException(str(error)) from None


@click.group(
    cls=_Group,
    commands=[
        backup,
        restore,
        forget_secret_key,
        dev,
        demo,
        doctor,
        export,
        import_files,
        runs,
        seed,
        send,
        sql,
        start,
        user,
    ],
)
@click.version_option(package_name="stepwell")
def main() -> None:
    """A self-hosted console and engine for durable functions."""
    hide_secrets()
    calm_collector()
    skip_last_collection()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start one for each core, which spin and do nothing
