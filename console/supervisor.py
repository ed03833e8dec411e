"""Runs each role as a process, restarts one that dies, and stops them all on a signal."""

import logging
import os
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

_SECONDS_TO_STOP = 5
_SECONDS_BETWEEN_STARTS = 2

log = logging.getLogger(__name__)


@dataclass
class Role:
    name: str
    arguments: tuple[str, ...] = ()
    inherited_fds: tuple[int, ...] = ()
    environment: dict[str, str] = field(default_factory=dict)


class Supervisor:
    def __init__(self, roles: list[Role], directory: Path, stop_timeout: float) -> None:
        self._roles, self._directory, self._stop_timeout = roles, directory, stop_timeout
        self._processes: dict[str, tuple[subprocess.Popen[bytes], float]] = {}

    def __enter__(self) -> Self:
        for role in self._roles:
            self._start(role)
        return self

    def __exit__(self, *_: object) -> None:
        # The engine first: the calls that it is finishing may still send events.
        for names in (["engine"], list(self._processes)):
            processes = [self._processes[name][0] for name in names if name in self._processes]
            for process in processes:
                process.terminate()
            for process in processes:
                try:
                    process.wait(self._stop_timeout + _SECONDS_TO_STOP)
                except subprocess.TimeoutExpired:
                    process.kill()

    def stopped_roles(self) -> list[Role]:
        return [role for role in self._roles if self._processes[role.name][0].poll() is not None]

    def restart_stopped(self) -> None:
        for role in self.stopped_roles():
            process, started_at = self._processes[role.name]
            if time.monotonic() - started_at >= _SECONDS_BETWEEN_STARTS:
                log.warning("The %s process stopped with status %s; starting it again", role.name, process.returncode)
                self._start(role)

    def _start(self, role: Role) -> None:
        # -P and another working directory: the user's own `events.py` must not shadow a package of ours.
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "console.roles", role.name, *role.arguments],
            cwd=self._directory,
            env={**os.environ, **role.environment},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,  # logs go to standard error; this would be only Celery's banners
            pass_fds=role.inherited_fds,
            process_group=0,  # Ctrl-C reaches only the supervisor, which stops the roles in order
        )
        self._processes[role.name] = process, time.monotonic()
