"""Where Stepwell keeps its files, and making those places reachable for PostgreSQL's user."""

import os
import stat
from pathlib import Path

import platformdirs

from console.postgres.account import Account, is_root
from console.postgres.errors import PostgresError


def home() -> Path:
    # Root's own home is closed to the unprivileged user that PostgreSQL runs as.
    return Path("/var/lib/stepwell") if is_root() else platformdirs.user_data_path("stepwell")


def prepare_directory(directory: Path, account: Account, advice: str) -> None:
    """Create `directory` if need be and let `account` through it. Parents that exist already are never changed."""
    if directory.exists() and not directory.is_dir():
        raise PostgresError(f"{directory} is not a directory. {advice}")
    missing = [path for path in (directory, *directory.parents) if not path.exists()]
    parent = (missing[-1] if missing else directory).parent
    if is_root() and parent.is_dir():
        _require_entry(parent, account, advice)
    for path in reversed(missing):
        path.mkdir(mode=0o700, exist_ok=True)
        open_for_passage(path)
    # A home directory stays as private as it is, even when it is named as the data directory.
    if is_root() and directory != Path.home() and not account.can_enter(directory):
        open_for_passage(directory)
    _require_entry(directory, account, advice)


def open_for_passage(directory: Path) -> None:
    """As root, let other users pass through `directory` without listing it."""
    if is_root():
        directory.chmod(directory.stat().st_mode | stat.S_IXGRP | stat.S_IXOTH)


def sync(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _require_entry(directory: Path, account: Account, advice: str) -> None:
    if not account.can_enter(directory):
        raise PostgresError(f'PostgreSQL runs as the user "{account.name}", who cannot reach {directory}. {advice}')
