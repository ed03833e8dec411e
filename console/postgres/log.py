"""PostgreSQL's log file: keeping it small, and quoting it when something fails."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import IO

from console.postgres.errors import PostgresError

MAX_BYTES = 5_000_000


class Log:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._opened_at_byte = 0

    def open(self) -> IO[bytes]:
        """Open the log for a program to append to. `failure` quotes only what is written from here on."""
        self.trim()
        output = _open_private(self.path, "ab")
        self._opened_at_byte = output.tell()
        return output

    def trim(self) -> None:
        """Move the end of an oversized log to `<name>.1`. The server has the file open, so it is emptied in place."""
        # A full disk or a deleted log is no reason to stop a running server.
        with suppress(OSError):
            if self.path.stat().st_size > MAX_BYTES:
                with self.path.open("r+b") as log:
                    log.seek(-MAX_BYTES, os.SEEK_END)
                    tail = log.read(MAX_BYTES)
                    log.truncate(0)
                with _open_private(self.path.with_name(f"{self.path.name}.1"), "wb") as older:
                    older.write(tail)

    def failure(self, summary: str) -> PostgresError:
        written = self.path.read_bytes()[self._opened_at_byte :].decode(errors="replace").strip()
        causes = re.findall(r"(?:FATAL|PANIC|error): +(.+)", written) or written.splitlines() or ["it gave no reason"]
        return PostgresError(f"{summary}: {causes[-1].rstrip('.')}. See {self.path}.")


def _open_private(path: Path, mode: str) -> IO[bytes]:
    return open(path, mode, opener=lambda name, flags: os.open(name, flags, 0o600))
