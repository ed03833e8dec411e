"""Getting from options to a migrated database and a configured Django."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click
import psycopg

from console import paths
from console.postgres.binaries import OLDEST_MAJOR
from db.errors import cause_of

_MIGRATION_LOCK = 0x5354_4550


def secret_key(data_dir: Path) -> str:
    """STEPWELL_SECRET_KEY, or else the data directory's own, made on first use."""
    if given := os.environ.get("STEPWELL_SECRET_KEY"):
        return given
    file = data_dir / paths.SECRET_KEY_FILE
    try:
        if not file.exists() or not file.stat().st_size:
            data_dir.mkdir(parents=True, exist_ok=True)
            file.touch(0o600)
            file.write_text(secrets.token_urlsafe(48))
        return file.read_text()
    except OSError as error:
        raise click.ClickException(f"Cannot keep the secret key in {file}: {error.strerror}.") from None


@contextmanager
def django_on(database_url: str, **options: str) -> Iterator[None]:
    """Set Django up, in this process and in those that it starts, on a database that is then migrated."""
    try:
        lock = psycopg.connect(database_url, autocommit=True, connect_timeout=10)
    except psycopg.OperationalError as error:
        raise click.ClickException(f"Cannot connect to the database: {cause_of(error)}") from None
    except psycopg.ProgrammingError:
        # Not quoted back, since it may hold a password.
        raise click.ClickException("The database URL should look like postgresql://user:password@host/name.") from None

    options["database_url"] = database_url
    os.environ.update({f"STEPWELL_{name.upper()}": value for name, value in options.items()})
    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
    import django
    from django.core.management import call_command
    from django.db import DatabaseError, connection
    from django.db.migrations.executor import MigrationExecutor

    django.setup()
    from insights.queries import confinement

    try:
        with lock:
            _check_server(lock.info)
            lock.execute("SELECT pg_advisory_lock(%s)", [_MIGRATION_LOCK])
            try:
                # With nothing to do, `migrate` would still build every model, which takes longer than most commands.
                migrations = MigrationExecutor(connection)
                if migrations.migration_plan(migrations.loader.graph.leaf_nodes()):
                    call_command("migrate", verbosity=0, skip_checks=True)
            except DatabaseError as error:
                raise click.ClickException(f"Cannot set up the database: {cause_of(error)}") from None
            confinement.prepare()
        yield
    finally:
        connection.close()
        connection.close_pool()  # type: ignore[attr-defined]


def _check_server(server: psycopg.ConnectionInfo) -> None:
    if (major := server.server_version // 10_000) < OLDEST_MAJOR:
        raise click.ClickException(f"Stepwell needs PostgreSQL {OLDEST_MAJOR} or later; this server is {major}.")
    if (encoding := server.parameter_status("server_encoding")) != "UTF8":
        raise click.ClickException(f"Stepwell needs a database in UTF8; this one is in {encoding}.")
