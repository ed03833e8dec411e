"""Choosing PostgreSQL's programs: the machine's own, or else a download."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from console.postgres.account import Account
from console.postgres.directories import home, prepare_directory
from console.postgres.errors import PostgresError, explain_os_errors

OLDEST_MAJOR = 15
DOWNLOADED_MAJOR = 17


def find_binaries(account: Account, major: int | None, least: int = OLDEST_MAJOR) -> Path:
    """The directory of `postgres` and `initdb`. An existing cluster needs its own `major`; a new one passes None."""
    for bin_dir in machine_bin_dirs():
        found = major_version(bin_dir, account)
        if found and (found == major if major else found >= least):
            return bin_dir
    return _downloaded_binaries(account, major or max(least, DOWNLOADED_MAJOR))


def find_client(name: str, major: int) -> Path:
    """pg_dump or pg_restore of the server's own version: a newer one writes statements that the server may not know."""
    account, on_path = Account.choose(), shutil.which(name)
    for program in [*(bin_dir / name for bin_dir in machine_bin_dirs()), *([Path(on_path)] if on_path else [])]:
        if _version_of(program, account) == major:
            return program
    return _downloaded_binaries(account, major, f"Install PostgreSQL {major}'s {name}.") / name


def machine_bin_dirs() -> Iterator[Path]:
    if postgres := shutil.which("postgres"):
        yield Path(postgres).resolve().parent
    yield from sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)  # Debian keeps these off PATH
    if pg_config := shutil.which("pg_config"):
        answer = subprocess.run([pg_config, "--bindir"], capture_output=True, text=True)
        if answer.returncode == 0:
            yield Path(answer.stdout.strip())


def major_version(bin_dir: Path, account: Account) -> int | None:
    """None unless `bin_dir` has a server, not just the client programs, and `account` can run it."""
    return _version_of(bin_dir / "postgres", account) if os.access(bin_dir / "initdb", os.F_OK) else None


def _version_of(program: Path, account: Account) -> int | None:
    try:
        answer = subprocess.run([program, "--version"], capture_output=True, **account.process_options)
    except OSError:
        return None
    version = re.search(rb"\(PostgreSQL\) (\d+)", answer.stdout)
    return int(version[1]) if version else None


def _downloaded_binaries(account: Account, major: int, advice: str = "") -> Path:
    prefix = home() / "postgresql" / str(major)
    advice = advice or f"Install PostgreSQL {major} or pass --database-url."
    with explain_os_errors(prefix, advice):
        prepare_directory(home(), account, advice)
        prepare_directory(prefix.parent, account, advice)
        if not prefix.exists():
            from console.postgres.download import download_postgres

            download_postgres(major, prefix, advice)
    if major_version(prefix / "bin", account) != major:
        raise PostgresError(f"The PostgreSQL in {prefix} does not run. Delete that directory to download it again.")
    return prefix / "bin"
