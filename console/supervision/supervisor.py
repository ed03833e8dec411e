"""Runs each role as a process, restarts one that dies or hangs, and stops them in order."""

import gc
import logging
import multiprocessing
import socket
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from multiprocessing.process import BaseProcess

from console.supervision.pulses import Pulses
from console.supervision.roles import Role, run_role

TICK_SECONDS = 0.5
_SECONDS_TO_STOP = 5  # besides the time for calls in flight
_SECONDS_UNTIL_HUNG = 60
_STEADY_SECONDS, _LONGEST_PAUSE_SECONDS = 10, 30
# A fork inherits Django ready to use. On macOS it would crash in the system's libraries.
_PROCESSES = multiprocessing.get_context("fork") if sys.platform == "linux" else multiprocessing.get_context("spawn")

log = logging.getLogger(__name__)


@dataclass
class Backoff:
    """What had been running steadily is started again at once. The pause then doubles with each early death."""

    started_at: float = 0
    pause: float = 0

    def after_death(self, now: float) -> float:
        """The seconds to wait."""
        seconds = 0 if now - self.started_at >= _STEADY_SECONDS else self.pause
        self.pause = min(max(2 * seconds, 1), _LONGEST_PAUSE_SECONDS)
        return seconds


@dataclass
class _Child:
    role: Role
    process: BaseProcess | None = None
    due_at: float = 0
    backoff: Backoff = field(default_factory=Backoff)
    beats: int = 0
    silent_seconds: float = 0


class Supervisor:
    """This process must have no other thread, and no open connection, whenever it calls `tend`."""

    def __init__(self, roles: list[Role], sockets: list[socket.socket], stop_timeout: float) -> None:
        """`sockets` are all that it listens on. Each role closes those that are not its own."""
        self._children = [_Child(role) for role in roles]
        self._sockets, self._stop_timeout = sockets, stop_timeout
        self.pulses = Pulses(role.name for role in roles)

    def failed_roles(self) -> list[str]:
        """Those that have just ended with an error, and not by a signal."""
        return [child.role.name for child in self._children if child.process and (child.process.exitcode or 0) > 0]

    def tend(self, seconds: float) -> None:
        """To be called every `seconds`. It adds those up, so a machine that was paused finds nothing hung."""
        for child in self._children:
            if child.process and child.process.is_alive():
                self._kill_if_hung(child, child.process, seconds)
            elif child.process:
                self._note_death(child, child.process)
            if child.process is None and time.monotonic() >= child.due_at:
                self._start(child)

    def stop(self, before_web: Callable[[float], None]) -> None:
        """`before_web` is given the deadline. The web is last: calls that are finishing still send it checkpoints."""
        self.pulses.announce_stop()
        deadline = time.monotonic() + self._stop_timeout
        self._stop_all([child for child in self._children if child.role.listener is None], deadline)
        try:
            before_web(deadline)
        finally:
            self._stop_all([child for child in self._children if child.role.listener], time.monotonic() + 2)

    def _start(self, child: _Child) -> None:
        gc.freeze()  # or a collection in the child would copy every page that it shares
        others = [listener for listener in self._sockets if listener is not child.role.listener]
        process = _PROCESSES.Process(target=run_role, args=(child.role, self.pulses, others), name=child.role.name)
        process.start()
        child.process, child.backoff.started_at, child.silent_seconds = process, time.monotonic(), 0

    def _note_death(self, child: _Child, process: BaseProcess) -> None:
        self.pulses.of[child.role.name].is_ready = False
        seconds = child.backoff.after_death(time.monotonic())
        when = f"in {seconds:g} s" if seconds else "now"
        log.warning("The %s process stopped with status %s; starting it again %s", process.name, process.exitcode, when)
        process.close()
        child.process, child.due_at = None, time.monotonic() + seconds

    def _kill_if_hung(self, child: _Child, process: BaseProcess, seconds: float) -> None:
        beats = self.pulses.of[child.role.name].beats
        child.beats, child.silent_seconds = beats, child.silent_seconds + seconds if beats == child.beats else 0
        if child.silent_seconds >= _SECONDS_UNTIL_HUNG:
            log.error("The %s process has hung for %g s; killing it", process.name, _SECONDS_UNTIL_HUNG)
            process.kill()

    def _stop_all(self, children: list[_Child], deadline: float) -> None:
        processes = [child.process for child in children if child.process]
        for process in processes:
            process.terminate()
        for process in processes:
            process.join(max(0, deadline + _SECONDS_TO_STOP - time.monotonic()))
            if process.is_alive():
                log.warning("The %s process did not stop in time; killing it", process.name)
                process.kill()
                process.join()
