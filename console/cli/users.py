"""`stepwell user`: the way in that needs no login."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from console import paths, postgres
from console.cli.options import database_options, option
from console.cli.output import format_option, print_rows
from console.cli.target import open_database

if TYPE_CHECKING:
    from django.contrib.auth.models import User

_link_option = click.option("--link", is_flag=True, help="Print a one-time link at which they choose the password.")


@click.group()
def user() -> None:
    """Manage who can log in to `stepwell start`."""


@user.command()
@click.argument("name")
@click.option("--site-admin", is_flag=True, help="Admin of every environment, and of users. The first user always is.")
@click.option("--role", type=click.Choice(["viewer", "operator", "admin"]), help="Their role in --environment.")
@option("--environment", default="production", help="Where --role holds.")
@_link_option
@database_options
def add(name: str, site_admin: bool, role: str | None, environment: str, link: bool, **target: Any) -> None:
    """Add a user. The password is asked for, or read from standard input."""
    with _open(**target, create=True) as base_url:
        from django.contrib.auth.models import User
        from django.db import transaction

        from access.audit import Actor, terminal_user
        from access.models import Environment, Role
        from access.users.actions import add_user, set_role
        from access.users.forms import NameField
        from access.users.links import issue_link

        name, place = NameField().clean(name), Environment.objects.filter(name=environment).first()
        if not site_admin and bool(role) != User.objects.exists():
            first = "The first user is a site admin, who needs no --role."
            raise click.UsageError(first if role else "Say what they may do, with --role or --site-admin.")
        if role and place is None:
            raise click.ClickException(f'There is no environment named "{environment}".')
        password = None if link else _read_password(User(username=name))
        with transaction.atomic():
            added = add_user(terminal_user(), name, password, is_site_admin=site_admin or not role)
            if role and place:
                set_role(Actor(place, terminal_user()), added, Role[role.upper()])
        rights = "a site admin" if added.is_superuser else f"{role} in {environment}"
        click.echo(issue_link(added, base_url) if link else f"Added {name}, as {rights}.")


@user.command()
@click.argument("name")
@_link_option
@database_options
def reset(name: str, link: bool, **target: Any) -> None:
    """Give a user a new password, which ends their sessions and any lock-out."""
    with _open(**target) as base_url:
        from access.audit import terminal_user
        from access.users.actions import set_password
        from access.users.links import issue_link

        found = _find(name)
        set_password(terminal_user(), found, None if link else _read_password(found))
        click.echo(issue_link(found, base_url) if link else f"{found.username} has the new password.")


@user.command()
@click.argument("name")
@database_options
def remove(name: str, **target: Any) -> None:
    """Remove a user, which ends their sessions."""
    with _open(**target):
        from access.audit import terminal_user
        from access.users.actions import remove_user

        found = _find(name)
        remove_user(terminal_user(), found)
        click.echo(f"Removed {found.username}.")


@user.command("list")
@format_option
@database_options
def list_users(output_format: str, **target: Any) -> None:
    """List the users and their roles."""
    with _open(**target):
        from access.users.actions import users_with_roles

        rows = [
            {"name": one.username, "roles": roles, "last_login": one.last_login} for one, roles in users_with_roles()
        ]
        print_rows(rows, ["name", "roles", "last_login"], output_format)


@contextmanager
def _open(data_dir: Path | None, database_url: str | None, create: bool = False) -> Iterator[str]:
    """Gives the address at which the data directory's server last listened, if it is known."""
    data_dir, base_url = data_dir or postgres.home() / "production", ""
    if not database_url:
        with suppress(OSError):
            base_url = (data_dir / paths.ADDRESS_FILE).read_text()
        if create and not data_dir.exists():  # or a forgotten option would make a user whom no server knows
            click.echo(f"Making a new database in {data_dir}. For another, give its --data-dir.", err=True)
    with open_database(data_dir, database_url, create):
        from django.core.exceptions import ValidationError

        try:
            yield base_url
        except ValidationError as error:
            raise click.ClickException(" ".join(error.messages)) from None
        except UnicodeError:
            raise click.ClickException("Give names and passwords as UTF-8 text.") from None


def _find(name: str) -> "User":
    from django.contrib.auth.models import User

    from access.users.forms import NameField

    found = User.objects.filter(username=NameField().clean(name)).first()
    if found is None:
        raise click.ClickException(f"There is no user named {name}.")
    return found


def _read_password(of: "User") -> str:
    """Never an argument, which other users of the machine could read."""
    from access.users.forms import PasswordForm

    if sys.stdin.isatty():
        password: str = click.prompt("Password", hide_input=True, confirmation_prompt=True)
    else:
        password = sys.stdin.buffer.readline().decode("utf-8-sig").rstrip("\r\n")
    if not password:
        raise click.ClickException("Give the password on standard input, or ask for a --link.")
    if problems := PasswordForm({"password": password, "again": password}, of).errors.get("password"):
        raise click.ClickException(" ".join(map(str, problems)))
    return password
