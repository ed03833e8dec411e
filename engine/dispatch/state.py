"""One run as the dispatcher holds it, with a record of what has changed since it was last saved."""

from dataclasses import dataclass, field
from datetime import datetime

import msgspec

from engine.catalog import EngineFunction
from engine.jobs import Job
from engine.lifecycle import Ending, NewWait
from engine.metadata import Note
from engine.names import NameClaim
from engine.protocol.canonical import Forms
from engine.protocol.errors import Error
from events import payloads
from events.store import NewEvent, StoredEvent
from runs.models import OPEN_STATUSES, STATUS_PRECEDENCE
from runs.usage import usage_of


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
    child_run_id: str | None = None
    is_bare: bool | None = None
    follows: int | None = None
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    reply_id: str | None = None

    def complete(self, output: str) -> None:
        """For a step that did its own work. A wait or an invocation only passes on what was done elsewhere."""
        self.status, self.output = "completed", output
        self.model, self.input_tokens, self.output_tokens, self.reply_id = usage_of(output)

    @property
    def has_tokens(self) -> bool:
        return self.input_tokens is not None or self.output_tokens is not None

    def fail(self, error: Error) -> None:
        self.status = "failed"
        self.error, self.error_type, self.error_message = error.text, error.type, error.message

    def as_saved(self) -> str:
        """The step's result as the SDKs read it."""
        if self.error:
            return f'{{"error":{self.error}}}'
        if self.kind == "wait" or self.is_bare or self.output is None:
            return self.output or "null"
        return f'{{"data":{self.output}}}'


class Changes(msgspec.Struct):
    attempts: dict[tuple[str, int], Attempt] = {}
    jobs: dict[str, Job | None] = {}  # None for a job that is finished
    released_slots: list[int] = []
    waits: list[NewWait] = []
    signals: list[NameClaim] = []
    events: list[NewEvent] = []
    deferrals: dict[str, str | None] = {}
    notes: list[Note] = []
    warnings: dict[str, str] = {}
    ending: Ending | None = None


@dataclass(kw_only=True)
class Trace:
    """What a run has done. A checkpoint loads only the steps that it names, so the totals are kept apart."""

    id: str
    environment_id: int
    function_id: int
    jobs: dict[str, Job] = field(default_factory=dict)
    steps: dict[str, Attempt] = field(default_factory=dict)  # each step's latest attempt
    saved: dict[str, str] = field(default_factory=dict)  # `"key":result`, in order of completion
    saved_count: int = 0
    saved_bytes: int = 0
    deferrals: dict[str, bool] = field(default_factory=dict)  # whether each still stands
    changes: Changes = field(default_factory=Changes)

    def take_changes(self) -> Changes:
        changes, self.changes = self.changes, Changes()
        return changes

    def put_job(self, job: Job) -> None:
        self.jobs[job.step_key] = self.changes.jobs[job.step_key] = job

    def queue_job(self, job: Job, due_at: datetime, now: datetime) -> None:
        self.release_slots(job)
        job.queue(due_at, now)
        self.put_job(job)

    def reset_attempts(self, job: Job) -> None:
        """The next step gets all of its attempts."""
        if job.attempt or job.losses or job.attempt_key:
            job.attempt, job.losses, job.attempt_key = 0, 0, None
            self.put_job(job)

    def drop_job(self, job: Job) -> None:
        self.release_slots(job)
        del self.jobs[job.step_key]
        self.changes.jobs[job.step_key] = None

    def release_slots(self, job: Job) -> None:
        if job.holds_slots:
            job.holds_slots = False
            self.changes.released_slots += set(job.slots or ())

    def put_attempt(self, attempt: Attempt) -> None:
        self.changes.attempts[attempt.step_key, attempt.number] = attempt

    def open_attempt(self, step_key: str, name: str, kind: str, queued_at: datetime) -> Attempt:
        """The step's attempt that has not ended, or else its next one. The caller may go on to change it."""
        attempt = earlier = self.steps.get(step_key)
        if attempt is None or attempt.ended_at:
            attempt = self.steps[step_key] = Attempt(
                self.id, self.environment_id, self.function_id, step_key, 1, name, kind, "queued", True, queued_at
            )
            attempt.follows = earlier.follows if earlier else self.saved_count
            if earlier:
                attempt.number, attempt.input, earlier.latest = earlier.number + 1, earlier.input, False
                if earlier.status == "retrying":
                    earlier.status = "failed"
                self.put_attempt(earlier)
        self.put_attempt(attempt)
        return attempt

    def save(self, attempt: Attempt) -> None:
        """Make this attempt's output or error the step's result for good."""
        attempt.position = self.saved_count
        self.saved[attempt.step_key] = f"{payloads.encode(attempt.step_key)}:{attempt.as_saved()}"
        self.saved_count += 1
        self.saved_bytes += byte_size(attempt.error or attempt.output or "")


@dataclass(kw_only=True)
class RunState(Trace):
    function: EngineFunction
    events: list[StoredEvent]
    status: str
    started_at: datetime | None
    forms: Forms = field(default_factory=dict)  # for signing

    @property
    def is_over(self) -> bool:
        return self.changes.ending is not None or self.status not in OPEN_STATUSES

    def current_status(self) -> str:
        if self.started_at is None:
            return "queued"
        statuses = {self._status(job) for job in self.jobs.values()}
        return next(status for status in STATUS_PRECEDENCE if status in statuses)

    def _status(self, job: Job) -> str:
        if job.action == "pause":
            return self.steps[job.step_key].status
        return "retrying" if job.state != "leased" and (job.attempt or job.losses) else "running"


def byte_size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())
