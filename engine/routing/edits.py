"""What a pass does to runs that already exist. It writes last, so that it locks them once, in order."""

from datetime import datetime

from db.statements import as_json
from engine.invocations import Caller
from engine.lifecycle import START_TIMEOUT, Ending, WaitEnding, end_runs, end_waits
from engine.names import NameClaim, take_names
from engine.protocol.errors import Error
from engine.sql import sql
from events.store import StoredEvent


class NameTaken(Exception):
    """A replay took a singleton key while the pass was deciding, so the pass must be made again."""


class Edits:
    def __init__(self, environment_id: int) -> None:
        self._environment_id = environment_id
        self.armed: list[dict[str, object]] = []
        self.ended_waits: dict[tuple[str, str], WaitEnding] = {}
        self.children: list[tuple[str, str, str]] = []
        self.singletons: dict[str, str] = {}  # the new run that is to have each name
        self._cancelled: dict[str, tuple[Ending, datetime]] = {}
        self._timeouts: list[tuple[str, str]] = []

    def end_wait(self, ending: WaitEnding) -> None:
        self.ended_waits.setdefault((ending.run_id, ending.step_key), ending)

    def refuse_caller(self, correlation_id: str, reason: str) -> None:
        error = Error.of("InngestInvokeSkippedError", f"The invoked function did not start. {reason}")
        self.end_wait(WaitEnding(*Caller.read(correlation_id), content=error.text))

    def cancel(self, run_id: str, reason: str, at: datetime, event_id: str | None = None) -> None:
        ending = Ending(run_id, "cancelled", cancel_reason=reason, cancel_event_id=event_id)
        self._cancelled.setdefault(run_id, (ending, at))

    def cancel_by(self, run_id: str, event: StoredEvent) -> None:
        self.cancel(run_id, f"Cancelled by the event {event.name}.", event.received_at, event.id)

    def is_cancelled_by(self, run_id: str, moment: datetime) -> bool:
        return run_id in self._cancelled and self._cancelled[run_id][1] <= moment

    def time_out(self, run_id: str, timeout: str) -> None:
        self._timeouts.append((run_id, timeout))

    def save(self) -> None:
        ids = {str(wait["run_id"]) for wait in self.armed} | self._cancelled.keys()
        ids |= {run_id for run_id, *_ in (*self.ended_waits, *self.children, *self._timeouts)}
        if ids:
            self._save_runs(list(ids))
        # Last, since whoever ends a name's holder has locked that run first.
        if take_names([NameClaim(name, run) for name, run in self.singletons.items() if run not in self._cancelled]):
            raise NameTaken

    def _save_runs(self, ids: list[str]) -> None:
        sql.run("lock_runs", ids=ids)
        if self.armed:
            sql.run("arm_waits", environment_id=self._environment_id, waits=as_json(self.armed), ids=ids)
        if self.children:
            sql.run("link_children", links=as_json(self.children))
        end_waits(list(self.ended_waits.values()))
        endings = {run_id: Ending.timed_out(run_id, timeout) for run_id, timeout in self._take_timeouts()}
        endings |= {run_id: ending for run_id, (ending, _) in self._cancelled.items()}
        end_runs(list(endings.values()))

    def _take_timeouts(self) -> list[tuple[str, str]]:
        """Those that end their runs."""
        fatal = [(run_id, timeout) for run_id, timeout in self._timeouts if timeout != START_TIMEOUT]
        if starts := [run_id for run_id, timeout in self._timeouts if timeout == START_TIMEOUT]:
            passed = sql.run("take_start_timeouts", ids=starts, timeout_key=START_TIMEOUT)
            fatal += [(run_id, START_TIMEOUT) for run_id, is_late in passed if is_late]
        return fatal
