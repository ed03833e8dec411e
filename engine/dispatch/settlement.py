"""What an app's answer does to a run. No I/O: time and randomness come in as arguments."""

from datetime import datetime
from itertools import islice

import msgspec
from msgspec.structs import replace

from engine.catalog import Catalog
from engine.dispatch import results
from engine.dispatch.decisions import after_step, current_attempt, fail_run, put_back, retry
from engine.dispatch.plans import PLANS, InvalidStep, Planner
from engine.dispatch.retries import RetryPolicy
from engine.dispatch.state import Attempt, RunState
from engine.jobs import DISCOVERY, Job
from engine.lifecycle import Ending
from engine.protocol.errors import Error
from engine.protocol.replies import Failure, Operation, Operations, Reply, Returned
from ui.formats import milliseconds_between

_STEPS = results.RESULTS | PLANS.keys()
_KNOWN = _STEPS | results.DEFERS | {"None"}
_NO_PROGRESS = Error.of("UnexpectedReply", "The app neither ran the step asked for nor named a new one.")


class Answer(msgspec.Struct, frozen=True):
    """A call's reply, with what the call knew and when it was made."""

    reply: Reply
    steps_sent: int
    sent_at: datetime
    ended_at: datetime
    may_have_checkpoints: bool = False


class Settlement:
    """Applies one answer. A job that is still leased afterwards is to be called again at once."""

    def __init__(
        self, run: RunState, job: Job, answer: Answer, now: datetime, policy: RetryPolicy, catalog: Catalog
    ) -> None:
        self._run, self._job, self._answer, self._now = run, job, answer, now
        self._policy, self._catalog = policy, catalog
        self._has_checkpoints = answer.may_have_checkpoints and len(run.saved) > answer.steps_sent
        if self._has_checkpoints:
            # The call was the run's only job, so these steps are its own. The answer covers what came after them.
            job.due_at = min(self._end_of_steps(len(run.saved)), answer.ended_at)
            self._answer = replace(answer, steps_sent=len(run.saved), sent_at=job.due_at)

    def apply(self) -> None:
        try:
            self._apply(self._answer.reply)
        except InvalidStep as error:
            self._job.attempt_key = error.step_key
            self._fail(Failure(Error.of("InvalidStep", str(error)), retriable=False))

    def _apply(self, reply: Reply) -> None:
        match reply:
            case Returned(output):
                self._complete(output)
            case Failure():
                self._fail(reply)
            case Operations():
                self._operate(reply)

    def _complete(self, output: str) -> None:
        run = self._run
        ending = run.changes.ending = Ending(run.id, "completed", output)
        current = run.steps.get(self._job.attempt_key or "")
        if not run.steps or (current and current.kind == "function" and not current.ended_at):
            attempt = self._timed(current_attempt(run, self._job))
            attempt.status, attempt.output = "completed", output
        else:
            ending.extra_active_ms = milliseconds_between(self._answer.sent_at, self._answer.ended_at)

    def _fail(self, failure: Failure) -> None:
        run, error = self._run, failure.error
        if not failure.retriable and not self._job.attempt_key and (step := _uncaught_step(run, error)):
            fail_run(run, error, step)
            return
        attempt = self._timed(current_attempt(run, self._job))
        attempt.fail(error)
        if not self._try_again(attempt, failure):
            fail_run(run, error, attempt)

    def _operate(self, operations: Operations) -> None:
        run, job = self._run, self._job
        # The SDKs report every unsaved step again, even those that are already queued or waiting.
        news = {
            item.id: item
            for item in operations.items
            if item.op in _STEPS
            and item.id not in run.saved
            and (item.id not in run.jobs or (item.id == job.step_key and item.op in results.RESULTS))
        }
        deferred = results.record_deferrals(run, operations.items, run.function.slug)
        is_behind = len(run.saved) > self._answer.steps_sent or self._asks_again(operations, deferred)
        if failure := self._refusal(operations, news, is_behind):
            self._fail(failure)
            return

        if job.version < 0:
            job.version = operations.version  # stored with the job's next change: until then the app names it again
        saved_before = len(run.saved)
        if news or not operations.ending:  # with nothing but its ending, the attempt in hand is what ends
            results.leave_retried_step(run, job, list(news.values()))
        ran = [item for item in news.values() if item.op in results.RESULTS]
        if not self._record(ran, operations):
            return
        if operations.ending:
            if ran:
                self._answer = replace(self._answer, sent_at=self._answer.ended_at)
            self._apply(operations.ending)
            return
        if len(ran) < len(news):
            # Waits listen from when the steps that this call knew of had ended, so no delay lets an event slip by.
            since, follows = (
                self._end_of_steps(self._answer.steps_sent),
                len(run.saved) if ran else self._answer.steps_sent,
            )
            planner = Planner(run, job, self._catalog, since, follows, self._now)
            for item in news.values():
                if item.op in PLANS:
                    planner.plan(item)

        if job.step_key != DISCOVERY:
            after_step(run, job, self._now)
        elif is_behind or len(run.saved) > saved_before:
            self._go_on()
        else:
            run.drop_job(job)

    def _asks_again(self, operations: Operations, deferred: bool) -> bool:
        """Whether the app stopped short, with nothing new to report but more to do."""
        if not (deferred or self._has_checkpoints):
            return False
        return all(item.op not in PLANS for item in operations.items)

    def _refusal(self, operations: Operations, news: dict[str, Operation], is_behind: bool) -> Failure | None:
        run, job = self._run, self._job
        if unknown := next((item for item in operations.items if item.op not in _KNOWN), None):
            message = f'The step "{unknown.label}" asks for {unknown.op[:50]}, which this engine does not support.'
            return Failure(Error.of("UnsupportedStep", message))
        has_more = bool(news) or len(run.jobs) > 1 or is_behind
        if not (has_more if job.step_key == DISCOVERY else job.step_key in news) and not operations.ending:
            if again := next((item for item in operations.items if item.op == "Step" and item.id in run.saved), None):
                # The Elixir SDK takes a saved nil for no result, so each retry would run the step once more.
                message = f'The app ran the saved step "{again.label}" again. Have it return something other than nil.'
                return Failure(Error.of("StepRepeated", message), retriable=False)
            return Failure(_NO_PROGRESS)
        error = results.too_many_steps(len(run.saved) + len(run.jobs) - 1 + len(news.keys() - run.jobs.keys()))
        return Failure(error, retriable=False) if error else None

    def _record(self, steps: list[Operation], operations: Operations) -> bool:
        """Record the steps that ran. False if that has ended the run, or one of them is to be tried again."""
        run, job, answer = self._run, self._job, self._answer
        goes_on, queued_at = True, job.due_at
        whole_call = [(answer.sent_at, answer.ended_at)]
        spans = whole_call if len(steps) == 1 else results.time_steps(steps, answer.sent_at, answer.ended_at)
        for step, span in zip(steps, spans, strict=True):
            attempt, queued_at = results.record_result(run, step, span, queued_at), span[1]
            if error := results.output_too_large(step):
                attempt.output = None
                attempt.fail(error)
            elif step.op == "StepError" and goes_on and self._try_again(attempt, operations):
                goes_on = False
            else:
                run.save(attempt)  # one that failed for good too: the function may catch its error
            if error := error or results.state_too_large(run):
                fail_run(run, error, attempt)
                return False
        return goes_on

    def _try_again(self, attempt: Attempt, reply: Failure | Operations) -> bool:
        job = self._job
        if not reply.retriable or job.attempt + 1 >= self._run.function.max_attempts:
            return False
        retry_at = self._policy.retry_at(job.attempt, self._answer.ended_at, reply.retry_after)
        retry(self._run, job, attempt, retry_at, self._now)
        job.attempt += 1
        return True

    def _go_on(self) -> None:
        """Keep the job, its lease and its slots for the next discovery, so that a run of plain steps never requeues."""
        run, job = self._run, self._job
        job.due_at = self._answer.ended_at
        run.reset_attempts(job)
        if len(run.jobs) > 1:  # it will be loaded again, and needs its due time
            run.put_job(job)
        if job.holds_slots and run.function.flow.priority:  # a more urgent run may be waiting for the slot
            put_back(run, job, self._now)

    def _end_of_steps(self, count: int) -> datetime:
        run = self._run
        return max(filter(None, [run.started_at, *(run.steps[key].ended_at for key in islice(run.saved, count))]))

    def _timed(self, attempt: Attempt) -> Attempt:
        return results.set_span(attempt, (self._answer.sent_at, self._answer.ended_at))


def _uncaught_step(run: RunState, error: Error) -> Attempt | None:
    """The SDKs report a step's error again, as the function's, when nothing catches it."""
    steps = (run.steps[key] for key in reversed(run.saved))
    message = error.message.rpartition("unhandled step error: ")[2]  # as the Go SDK words it
    return next((step for step in steps if step.error_message == message), None)
