"""What a claim or a reply does to a run. No I/O: time and randomness come in as arguments."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from itertools import islice

from engine.dispatch.pauses import InvalidPause, plan_sleep, plan_wait
from engine.dispatch.retries import RetryPolicy
from engine.dispatch.state import DISCOVERY, Attempt, Job, RunState
from engine.lifecycle import Ending
from engine.limits import MAX_LOST_ATTEMPTS, MAX_STATE_BYTES, MAX_STEPS
from engine.protocol.errors import Error
from engine.protocol.replies import Failure, Operation, Operations, Reply, Returned
from events import payloads
from events.store import StoredEvent

_RESULTS = {"StepRun", "StepError", "StepFailed"}
_PLANS = {"StepPlanned", "Sleep", "WaitForEvent"}
_LOST = Error.of("AttemptLost", "The engine stopped before the app answered, so the outcome is unknown.")


@dataclass(frozen=True)
class Answer:
    """A call's reply, with what the call knew and when it was made."""

    reply: Reply
    steps_sent: int
    sent_at: datetime
    ended_at: datetime

    @property
    def duration_ms(self) -> float:
        return (self.ended_at - self.sent_at) / timedelta(milliseconds=1)


def begin_call(run: RunState, job: Job, now: datetime) -> None:
    run.started_at = run.started_at or now
    if job.attempt_key:
        step = run.steps[job.attempt_key]
        attempt = run.open_attempt(step.step_key, step.name, step.kind, job.due_at)
        attempt.status, attempt.started_at = "running", now


def end_pause(run: RunState, job: Job, event: StoredEvent | None, now: datetime) -> None:
    """A sleep is over, or a wait has its event or has timed out."""
    attempt = run.steps[job.step_key]
    attempt.status, attempt.ended_at = "completed", now
    if event:
        attempt.output, attempt.event_id = event.text, event.id
    run.put_attempt(attempt)
    run.save(attempt)
    _after_step(run, job, now)


def lose_call(run: RunState, job: Job, now: datetime) -> None:
    """The lease ran out. That is no fault of the function's, so it spends no retry, up to a cap."""
    attempt = _current_attempt(run, job)
    attempt.started_at, attempt.ended_at = attempt.started_at or now, now
    _set_error(attempt, _LOST)
    job.losses += 1
    if job.losses >= MAX_LOST_ATTEMPTS:
        _fail_run(run, _LOST, attempt)
    else:
        _retry(run, job, attempt, now)


class Settlement:
    """Applies one answer. A job that is still leased afterwards is to be called again at once."""

    def __init__(self, run: RunState, job: Job, answer: Answer, now: datetime, policy: RetryPolicy) -> None:
        self.run, self.job, self.answer, self.now, self.policy = run, job, answer, now, policy

    def apply(self) -> None:
        match self.answer.reply:
            case Returned(output):
                self._complete(output)
            case Failure() as failure:
                self._fail(failure)
            case Operations() as operations:
                try:
                    self._operate(operations)
                except InvalidPause as error:
                    self.job.attempt_key = error.step_key
                    self._fail(Failure(Error.of("InvalidStep", str(error)), retriable=False))

    def _complete(self, output: str) -> None:
        run = self.run
        ending = run.changes.ending = Ending(run.id, "completed", output)
        current = run.steps.get(self.job.attempt_key or "")
        if not run.steps or (current and current.kind == "function"):
            attempt = self._timed(_current_attempt(run, self.job))
            attempt.status, attempt.output = "completed", output
        else:
            ending.extra_active_ms = self.answer.duration_ms

    def _fail(self, failure: Failure) -> None:
        run, error = self.run, failure.error
        if not failure.retriable and not self.job.attempt_key and (step := _uncaught_step(run, error)):
            _fail_run(run, error, step)
            return
        attempt = self._timed(_current_attempt(run, self.job))
        _set_error(attempt, error)
        if not self._try_again(attempt, failure):
            _fail_run(run, error, attempt)

    def _operate(self, operations: Operations) -> None:
        run, job = self.run, self.job
        if unknown := next((item for item in operations.items if item.op not in _RESULTS | _PLANS), None):
            message = f'The step "{unknown.label}" asks for {unknown.op[:50]}, which this engine does not support.'
            self._fail(Failure(Error.of("UnsupportedStep", message)))
            return
        # The SDKs report every unsaved step again, even those that are already queued or waiting.
        news = {
            item.id: item
            for item in operations.items
            if item.id not in run.saved
            and (item.id not in run.jobs or (item.id == job.step_key and item.op in _RESULTS))
        }
        missed_a_result = len(run.saved) > self.answer.steps_sent
        if job.step_key == DISCOVERY:
            progresses = bool(news) or len(run.jobs) > 1 or missed_a_result
        else:
            progresses = job.step_key in news
        if not progresses:
            self._fail(
                Failure(Error.of("UnexpectedReply", "The app neither ran the step asked for nor named a new one."))
            )
            return
        if len(run.saved) + len(run.jobs) - 1 + len(news.keys() - run.jobs.keys()) > MAX_STEPS:
            self._fail(Failure(Error.of("TooManySteps", f"A run may have {MAX_STEPS:,} steps at most."), False))
            return

        if job.version < 0:
            job.version = operations.version
            run.put_job(job)
        self._leave_retried_step(news)
        saved_before, is_retrying = len(run.saved), False
        for item in news.values():
            if item.op in _PLANS:
                self._plan(item)
            else:
                is_retrying |= not self._record(item, operations)

        if run.saved_bytes > MAX_STATE_BYTES:
            message = f"The results of this run's steps exceed the limit of {MAX_STATE_BYTES // 2**20} MiB."
            self._fail(Failure(Error.of("StateTooLarge", message), retriable=False))
        elif is_retrying:
            return
        elif job.step_key != DISCOVERY:
            _after_step(run, job, self.now)
        elif missed_a_result or len(run.saved) > saved_before:
            self._go_on()
        else:
            run.drop_job(job)

    def _leave_retried_step(self, news: dict[str, Operation]) -> None:
        """Close the attempt that this call began, if the app has gone on to something else."""
        key = self.job.attempt_key
        if key and key not in news:
            attempt = self.run.steps[key]
            attempt.status = "completed" if attempt.kind == "function" else "cancelled"
            attempt.ended_at = attempt.started_at
            self.run.put_attempt(attempt)

    def _plan(self, item: Operation) -> None:
        run = self.run
        races = item.option("parallelMode") == "race" or self.job.version == 1
        job = Job(run.id, item.id, "call", "ready", self.now, version=self.job.version, races=races)
        attempt = run.open_attempt(item.id, item.label, "run", self.now)
        attempt.status, attempt.started_at = "queued", None
        if item.op == "Sleep":
            plan_sleep(item, job, attempt, self.now)
        elif item.op == "WaitForEvent":
            run.changes.waits.append(plan_wait(item, job, attempt, self._listening_since, self.now))
        else:
            job.attempt_key = item.id
        run.put_job(job)

    def _record(self, item: Operation, operations: Operations) -> bool:
        """Record a step that ran. False if it is to be tried again."""
        attempt = self._timed(self.run.open_attempt(item.id, item.label, "run", self.job.due_at))
        if item.opts and "input" in item.opts:
            attempt.input = payloads.exact(item.opts["input"])
        if item.op == "StepRun":
            attempt.status, attempt.output = "completed", payloads.exact(item.data)
        else:
            error = Error.reported(item.error)
            _set_error(attempt, error)
            retriable = operations.retriable and item.op == "StepError"
            if self._try_again(attempt, Failure(error, retriable, operations.retry_after)):
                return False
        # A step that failed for good is saved too: the function may catch its error.
        self.run.save(attempt)
        return True

    def _try_again(self, attempt: Attempt, failure: Failure) -> bool:
        job = self.job
        if not failure.retriable or job.attempt + 1 >= self.run.function.max_attempts:
            return False
        _retry(self.run, job, attempt, self.policy.retry_at(job.attempt, self.answer.ended_at, failure.retry_after))
        job.attempt += 1
        return True

    def _go_on(self) -> None:
        """Keep the job and its lease for the next discovery, so that a run of plain steps never requeues."""
        job = self.job
        job.due_at = self.answer.ended_at
        if job.attempt or job.losses or job.attempt_key or len(self.run.jobs) > 1:
            job.attempt, job.losses, job.attempt_key = 0, 0, None
            self.run.put_job(job)

    @cached_property
    def _listening_since(self) -> datetime:
        """When the steps that this call knew of had ended: no retry or delay after that lets an event slip by."""
        known = islice(self.run.saved, self.answer.steps_sent)
        ends = [self.run.started_at, *(self.run.steps[key].ended_at for key in known)]
        return max(filter(None, ends))

    def _timed(self, attempt: Attempt) -> Attempt:
        attempt.started_at, attempt.ended_at = self.answer.sent_at, self.answer.ended_at
        attempt.duration_ms = self.answer.duration_ms
        return attempt


def _current_attempt(run: RunState, job: Job) -> Attempt:
    """The attempt that this job's call was, counted as the function's own code where no step is known."""
    step = run.steps.get(job.attempt_key or "")
    if step and step.position is None:
        return run.open_attempt(step.step_key, step.name, step.kind, job.due_at)
    return run.open_attempt(f"function:{len(run.saved)}", "Function code", "function", job.due_at)


def _after_step(run: RunState, job: Job, now: datetime) -> None:
    """Ask what comes next once the steps that were started together have all ended, or the first of a race has."""
    run.drop_job(job)
    if DISCOVERY not in run.jobs and (job.races or all(other.races for other in run.jobs.values())):
        run.put_job(Job(run.id, DISCOVERY, "call", "ready", now, version=job.version))


def _retry(run: RunState, job: Job, attempt: Attempt, retry_at: datetime) -> None:
    attempt.status, attempt.wake_at = "retrying", retry_at
    job.state, job.due_at, job.attempt_key = "ready", retry_at, attempt.step_key
    run.put_job(job)


def _set_error(attempt: Attempt, error: Error) -> None:
    attempt.status = "failed"
    attempt.error, attempt.error_type, attempt.error_message = error.text, error.type, error.message


def _uncaught_step(run: RunState, error: Error) -> Attempt | None:
    """The SDKs report a step's error again, as the function's, when nothing catches it."""
    steps = (run.steps[key] for key in reversed(run.saved))
    return next((step for step in steps if step.error_message == error.message), None)


def _fail_run(run: RunState, error: Error, attempt: Attempt) -> None:
    run.changes.ending = Ending(
        run.id,
        "failed",
        error=error.text,
        error_type=attempt.error_type,
        error_message=error.message,
        failed_step_key=attempt.step_key,
        failed_step=None if attempt.kind == "function" else attempt.name,
    )
