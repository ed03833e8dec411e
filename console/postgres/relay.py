"""Passes what the embedded PostgreSQL writes to its file on to Stepwell's own log."""

import logging
import re
from contextlib import suppress
from pathlib import Path

_ENTRY = re.compile(r"^\d{4}-\d\d-\d\d [\d:.]+ \w+ \[\d+\] (\w+): +", re.MULTILINE)
_LEVELS = {"WARNING": logging.WARNING, "ERROR": logging.ERROR, "FATAL": logging.ERROR, "PANIC": logging.CRITICAL}

log = logging.getLogger("postgres")


class LogRelay:
    def __init__(self, path: Path) -> None:
        self._path, self._offset = path, 0
        with suppress(OSError):
            self._offset = path.stat().st_size

    def relay(self) -> None:
        """The entries since the last call. One may have several lines."""
        with suppress(OSError), self._path.open("rb") as file:
            file.seek(self._offset if self._offset <= self._path.stat().st_size else 0)  # it has been trimmed
            written = file.read()
            self._offset = file.tell()
            _, *parts = _ENTRY.split(written.decode(errors="replace"))
            for severity, message in zip(parts[::2], parts[1::2], strict=True):
                log.log(_LEVELS.get(severity, logging.INFO), "PostgreSQL: %s", message.strip())
