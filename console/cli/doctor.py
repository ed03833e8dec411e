"""`stepwell doctor`."""

import sys
from collections.abc import Iterator
from pathlib import Path

import click

from console import logs
from console.cli.options import database_options
from console.cli.output import printable
from console.cli.server.options import broker_option
from console.cli.target import database_of, default_data_dir
from console.doctor.findings import Finding, ok, problem
from console.paths import find_secret_key

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}


@click.command()
@database_options
@broker_option
def doctor(data_dir: Path | None, database_url: str | None, broker_url: str | None) -> None:
    """Check the database, keys, apps, processes, broker and Insights. It changes nothing, and exits 1 on a problem."""
    data_dir, problems = data_dir or default_data_dir(), 0
    if not database_url and not (data_dir / "postgres").is_dir():
        raise click.ClickException(f"There is no Stepwell data in {data_dir}. Give --data-dir or --database-url.")
    with database_of(data_dir, database_url) as url:
        for subject, (level, message) in _examine(url, data_dir, broker_url or ""):
            problems += level == "problem"
            click.echo(f"{click.style(f'{level:8}', fg=_COLOURS[level])} {subject:10} {logs.mask(printable(message))}")
    click.echo(f"\nProblems found: {problems}" if problems else "\nNo problems found.")
    sys.exit(bool(problems))


def _examine(url: str, data_dir: Path, broker_url: str) -> Iterator[tuple[str, Finding]]:
    from console import startup
    from console.doctor.database import check_server
    from console.stamp import PRODUCTION, Stamp

    try:
        with startup.connect(url) as database:
            yield from (("Database", finding) for finding in check_server(database))
            stamp = Stamp.read(database)
    except click.ClickException as error:
        yield "Database", problem(f"{error.message.rstrip('.')}. Check the server, and the URL given for it.")
        return

    key = find_secret_key(data_dir)
    with startup.django_as_is(url, mode=stamp.mode or PRODUCTION, secret_key=key, broker_url=broker_url):
        from django.db import Error

        from console.doctor import installation
        from db.errors import cause_of

        schema = startup.read_schema()
        unused = None if stamp.mode else "No server has used this database. Run `stepwell start`, or check the URL."
        if mismatch := schema.newer_problem or unused or schema.older_problem:
            yield "Database", problem(mismatch)
            return
        yield "Database", ok("Its tables are those of this version.")
        key_problem = stamp.key_problem(key)
        yield "Keys", problem(key_problem) if key_problem else ok("The secret key is this database's.")
        checks = {
            "Keys": installation.check_keys,
            "Processes": installation.check_processes,
            "Broker": installation.check_broker,
            "Insights": installation.check_insights,
            **({} if key_problem else {"Apps": installation.check_apps}),  # asking them takes a signing key
        }
        for subject, check in checks.items():
            try:
                yield from ((subject, finding) for finding in check())
            except Error as error:
                yield subject, problem(f"The check failed: {cause_of(error)}. Run it as Stepwell's own database user.")
