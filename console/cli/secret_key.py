"""`stepwell forget-secret-key`: the way out when the key is lost."""

from pathlib import Path

import click

from console.cli.options import database_options
from console.cli.target import installed_data_dir, open_database

_COST = """Stop every server first. History, users, event keys, API tokens and webhooks stay.
Signing keys are deleted. Other stored secrets, such as those of Temporal and of alert channels, must be entered again.
Forget the secret key?"""


@click.command()
@click.confirmation_option(prompt=_COST, help="Do not ask.")
@database_options
def forget_secret_key(data_dir: Path | None, database_url: str | None) -> None:
    """Give up the secrets that are stored under a lost key, so that a server can start with a new one."""
    with open_database(data_dir or installed_data_dir(), database_url):
        from console.lost_key import forget_key

        forget_key()
    click.echo("The next server to start sets the secret key. No engine starts while an app lacks a signing key.")
