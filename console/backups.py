"""A backup is one zip file: a dump of the database, its secret key, and a note of what made it."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import msgspec
import psycopg
from click import ClickException

from console.paths import SECRET_KEY_FILE
from console.postgres import dumps
from console.postgres.directories import sync
from console.stamp import Stamp
from console.startup import MIGRATION_LOCK, connect

_DUMP, _ABOUT = "database.dump", "about.json"
_ANY_TABLE = "SELECT FROM pg_tables WHERE schemaname NOT IN ('pg_catalog', 'information_schema') LIMIT 1"


class About(msgspec.Struct):
    stepwell_version: str
    postgres_major: int


def write_backup(database_url: str, secret_key: str, file: Path) -> None:
    """The file is private, and appears whole or not at all."""
    if file.exists():
        raise ClickException(f"{file} exists already, and a backup replaces nothing. Give another name.")
    with connect(database_url) as database:
        if database.execute("SELECT to_regclass('runs_run')").fetchone() == (None,):
            raise ClickException("This database holds no Stepwell data.")
        stamp, major = Stamp.read(database), _major(database)
    if problem := stamp.key_problem(secret_key):
        raise ClickException(f"A backup needs the secret key. {problem}")
    try:
        with tempfile.TemporaryDirectory(prefix=".stepwell-backup-", dir=file.parent) as directory:
            draft = Path(directory) / "draft"
            draft.touch(0o600)
            with ZipFile(draft, "w") as archive:
                archive.writestr(_ABOUT, msgspec.json.encode(About(version("stepwell"), major)))
                archive.writestr(SECRET_KEY_FILE, os.fsencode(secret_key))
                with archive.open(_DUMP, "w", force_zip64=True) as output:
                    dumps.dump(database_url, major, output)
            sync(draft)
            draft.rename(file)
        sync(file.parent)
    except OSError as error:
        raise ClickException(f"Cannot write {file}: {error.strerror}.") from None


@dataclass(frozen=True)
class Backup:
    archive: ZipFile
    about: About
    secret_key: str  # empty if no server had used the database

    def restore(self, database_url: str) -> None:
        with connect(database_url) as database:
            database.execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])  # a server that starts now waits
            if database.execute(_ANY_TABLE).rowcount:
                raise ClickException(
                    "This database already has tables, and a restore replaces nothing. "
                    "Give a new --data-dir, or the --database-url of an empty database."
                )
            if (major := _major(database)) < (needed := self.about.postgres_major):
                raise ClickException(f"This backup needs PostgreSQL {needed} or later; this server is {major}.")
            with self.archive.open(_DUMP) as dump:
                dumps.load(database_url, major, dump)
            database.execute("ANALYZE")  # a dump has no statistics


@contextmanager
def open_backup(file: Path) -> Iterator[Backup]:
    try:
        with ZipFile(file) as archive:
            if not {_ABOUT, SECRET_KEY_FILE, _DUMP} <= set(archive.namelist()):
                raise BadZipFile("a part is missing")
            about = msgspec.json.decode(archive.read(_ABOUT), type=About)
            yield Backup(archive, about, os.fsdecode(archive.read(SECRET_KEY_FILE)))
    except (BadZipFile, msgspec.DecodeError) as error:
        raise ClickException(f"{file} is damaged, or was not made by `stepwell backup`: {error}.") from None


def _major(database: psycopg.Connection[Any]) -> int:
    return database.info.server_version // 10_000
