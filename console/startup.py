"""Getting from options to a checked, migrated database and a configured Django."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import psycopg

from console import paths
from console.postgres.binaries import OLDEST_MAJOR
from console.postgres.directories import sync
from console.stamp import DEV, PRODUCTION, Stamp
from db.errors import cause_of

MIGRATION_LOCK = 0x5354_4550


@dataclass(frozen=True)
class Schema:
    """How the database's migrations differ from this version's."""

    unknown: list[str]
    pending: list[str]

    @property
    def newer_problem(self) -> str | None:
        if not self.unknown:
            return None
        return (
            f"This database was upgraded by a newer Stepwell: this one does not know its migration {self.unknown[0]}. "
            "Install the newer version, or restore a backup from before the upgrade."
        )

    @property
    def older_problem(self) -> str | None:
        if not self.pending:
            return None
        return (
            "This database is from an older Stepwell, whose servers may still be using it. "
            "Stop them and run `stepwell start`, which upgrades it, or use the older version's command."
        )


def secret_key(data_dir: Path, database_url: str) -> str:
    """As `find_secret_key`, but the data directory's own is made, unless the database would refuse a new one."""
    if not paths.find_secret_key(data_dir):
        with connect(database_url) as database:
            if not Stamp.read(database).server_problem(PRODUCTION, ""):
                save_secret_key(data_dir, secrets.token_urlsafe(48))
    return paths.find_secret_key(data_dir)


def save_secret_key(data_dir: Path, key: str) -> str:
    """Returns the directory's key, which is never replaced: a process that starts at the same time may have made it."""
    file = data_dir / paths.SECRET_KEY_FILE
    try:
        data_dir.mkdir(parents=True, exist_ok=True)
        file.touch(0o600)
        with file.open("r+") as stream:
            fcntl.flock(stream, fcntl.LOCK_EX)
            if saved := stream.read().strip():
                return saved
            stream.write(key)
            stream.flush()
        sync(file, data_dir)
    except OSError as error:
        raise click.ClickException(f"Cannot keep the secret key in {file}: {error.strerror}.") from None
    return key


def connect(database_url: str) -> psycopg.Connection[Any]:
    """A connection of its own, to a server that Stepwell can use."""
    try:
        database = psycopg.connect(database_url, autocommit=True, connect_timeout=10)
    except psycopg.OperationalError as error:
        raise click.ClickException(f"Cannot connect to the database: {cause_of(error)}") from None
    except psycopg.ProgrammingError:
        # Not quoted back, since it may hold a password.
        raise click.ClickException("The database URL should look like postgresql://user:password@host/name.") from None
    if problem := _server_problem(database.info):
        database.close()
        raise click.ClickException(problem)
    return database


@contextmanager
def django_as_is(database_url: str, **options: str) -> Iterator[None]:
    """Set Django up, in this process and in those that it starts. The database is neither checked nor changed."""
    options["database_url"] = database_url
    os.environ.update({f"STEPWELL_{name.upper()}": value for name, value in options.items()})
    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
    import django
    from django.db import connection

    django.setup()
    try:
        yield
    finally:
        connection.close()
        connection.close_pool()  # type: ignore[attr-defined]


@contextmanager
def django_on(database_url: str, **options: str) -> Iterator[None]:
    """As `django_as_is`, on a database that is checked and then migrated.

    A server gives its `mode` and `secret_key`. A terminal command gives its `data_dir`, which may have no key.
    """
    from django.core.exceptions import ImproperlyConfigured

    with connect(database_url) as database, django_as_is(database_url, **options):
        from django.conf import settings

        key = options.get("secret_key") or paths.find_secret_key(Path(options["data_dir"]))
        mode = None if "mode" not in options else DEV if options["mode"] == DEV else PRODUCTION
        stamp = prepare_database(database, mode, key)
        database.close()
        key_problem = stamp.key_problem(key)
        settings.SECRET_KEY = "" if key_problem else key  # Django refuses an empty one, so a wrong key is never used
        try:
            yield
        except ImproperlyConfigured as error:
            raise click.ClickException(key_problem or str(error)) from None


def prepare_database(database: psycopg.Connection[Any], mode: str | None, key: str) -> Stamp:
    """Every refusal comes before any change. Processes take turns, by a lock that lasts as long as `database`."""
    from django.core.management import call_command
    from django.db import DatabaseError

    from console import takeover

    try:
        database.execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])
        schema, stamp = read_schema(), Stamp.read(database)
        if mode:
            problem = schema.newer_problem or stamp.server_problem(mode, key)
        else:
            problem = schema.newer_problem or (schema.older_problem if stamp.is_production else None)
        if problem:
            raise click.ClickException(problem)
        takes_over = (stamp.mode, mode) == (DEV, PRODUCTION)
        if takes_over:
            takeover.refuse_running_dev()
        # With nothing to do, `migrate` would still build every model, which takes longer than most commands.
        if schema.pending:
            call_command("migrate", verbosity=0, skip_checks=True)
        if takes_over:
            takeover.close_dev_environment()
        if mode:
            from insights.queries import confinement

            stamp = Stamp.of(mode, key)
            stamp.write(database)
            confinement.prepare()
    except (DatabaseError, psycopg.Error) as error:
        raise click.ClickException(f"Cannot set up the database: {cause_of(error)}") from None
    return stamp


def read_schema() -> Schema:
    from django.db import connection
    from django.db.migrations.loader import MigrationLoader

    loader = MigrationLoader(connection)
    known, applied = set(loader.disk_migrations), set(loader.applied_migrations)
    return Schema(*(sorted(map(".".join, names)) for names in (applied - known, known - applied)))


def read_stamp() -> Stamp:
    from django.db import connection

    connection.ensure_connection()
    return Stamp.read(connection.connection)


def _server_problem(server: psycopg.ConnectionInfo) -> str | None:
    if (major := server.server_version // 10_000) < OLDEST_MAJOR:
        return f"Stepwell needs PostgreSQL {OLDEST_MAJOR} or later; this server is {major}."
    if (encoding := server.parameter_status("server_encoding")) != "UTF8":
        return f"Stepwell needs a database in UTF8; this one is in {encoding}."
    return None
