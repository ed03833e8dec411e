"""One run as the dispatcher holds it, with a record of what has changed since it was last saved."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

import msgspec

from engine.catalog import EngineFunction
from engine.lifecycle import Ending, NewWait
from events import payloads
from events.store import StoredEvent

# The step key of the job that asks the app what comes next.
DISCOVERY = ""


class Job(msgspec.Struct):
    """A row of `engine_job`."""

    run_id: str
    step_key: str
    action: Literal["call", "sleep", "wait"]
    state: Literal["parked", "ready", "leased"]  # only ready jobs are claimed; the router readies a parked wait
    due_at: datetime
    generation: int = 0  # new at each claim; a reply from an older one is ignored
    attempt: int = 0  # from 0, as the SDKs count
    losses: int = 0
    version: int = -1  # of the protocol, once the app has named it
    races: bool = False  # the run goes on when this step ends, whatever else is open
    attempt_key: str | None = None  # the step that this job's calls are attempts at, where that is known
    event_id: str | None = None  # what resumed a wait


class Attempt(msgspec.Struct, omit_defaults=True):
    """A row of `runs_attempt`."""

    run_id: str
    environment_id: int
    function_id: int
    step_key: str
    number: int
    name: str
    kind: str
    status: str
    latest: bool
    queued_at: datetime | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    duration_ms: float | None = None
    wake_at: datetime | None = None
    position: int | None = None
    input: str | None = None
    output: str | None = None
    error: str | None = None
    error_type: str | None = None
    error_message: str | None = None
    event_id: str | None = None


@dataclass
class Changes:
    attempts: dict[tuple[str, int], Attempt] = field(default_factory=dict)
    jobs: dict[str, Job | None] = field(default_factory=dict)  # None for a job that is finished
    waits: list[NewWait] = field(default_factory=list)
    ending: Ending | None = None


@dataclass
class RunState:
    id: str
    function: EngineFunction
    event: StoredEvent
    status: str
    started_at: datetime | None
    jobs: dict[str, Job] = field(default_factory=dict)
    steps: dict[str, Attempt] = field(default_factory=dict)  # each step's latest attempt
    saved: dict[str, str] = field(default_factory=dict)  # results as the SDKs read them, in order of completion
    saved_bytes: int = 0
    changes: Changes = field(default_factory=Changes)

    def put_job(self, job: Job) -> None:
        self.jobs[job.step_key] = self.changes.jobs[job.step_key] = job

    def drop_job(self, job: Job) -> None:
        del self.jobs[job.step_key]
        self.changes.jobs[job.step_key] = None

    def put_attempt(self, attempt: Attempt) -> None:
        self.changes.attempts[attempt.step_key, attempt.number] = attempt

    def open_attempt(self, step_key: str, name: str, kind: str, queued_at: datetime) -> Attempt:
        """The step's attempt that has not ended, or else its next one. The caller may go on to change it."""
        attempt = self.steps.get(step_key)
        if attempt is None or attempt.ended_at:
            if attempt:
                attempt.latest = False
                if attempt.status == "retrying":
                    attempt.status = "failed"
                self.put_attempt(attempt)
            number = attempt.number + 1 if attempt else 1
            owner = self.function
            attempt = self.steps[step_key] = Attempt(
                self.id, owner.environment_id, owner.id, step_key, number, name, kind, "queued", True, queued_at
            )
        self.put_attempt(attempt)
        return attempt

    def save(self, attempt: Attempt) -> None:
        """Make this attempt's output or error the step's result for good."""
        attempt.position = len(self.saved)
        if attempt.kind != "run":
            result = attempt.output or "null"
        elif attempt.error:
            result = f'{{"error":{attempt.error}}}'
        else:
            result = f'{{"data":{attempt.output}}}'
        self.saved[attempt.step_key] = f"{payloads.encode(attempt.step_key)}:{result}"
        self.saved_bytes += len(result)

    def current_status(self) -> str:
        """With several steps open, running wins, then retrying, waiting, sleeping."""
        statuses = {_status(job) for job in self.jobs.values()}
        return next(status for status in ("running", "retrying", "waiting", "sleeping") if status in statuses)


def _status(job: Job) -> str:
    if job.action != "call":
        return "waiting" if job.action == "wait" else "sleeping"
    return "retrying" if job.state == "ready" and (job.attempt or job.losses) else "running"
