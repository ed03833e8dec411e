"""The SDK's step tools for one sample run. They take no time, and record what the engine would have."""

import hashlib
import json
import random
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import count
from typing import TYPE_CHECKING, Any

import inngest
from msgspec import Raw

from console.samples.errors import as_reported
from console.samples.rows import SampleRun
from engine.dispatch.retries import RetryPolicy
from engine.dispatch.state import Attempt
from engine.protocol.errors import Error
from events import payloads
from events.store import StoredEvent
from ui.formats import milliseconds_between

if TYPE_CHECKING:
    from console.samples.stage import Stage

_RETRIES = RetryPolicy(None, random.random)
_INVOKE_TIMEOUT = timedelta(days=365)
_LAGS = [timedelta(milliseconds=1 + random.lognormvariate(1, 0.6)) for _ in range(1000)]


class Stopped(BaseException):
    """The run has reached the present, or the event that cancels it."""


class StepFailed(Exception):
    def __init__(self, attempt: Attempt) -> None:
        self.attempt = attempt


def lag() -> timedelta:
    """What a round of the engine or an empty call takes."""
    return _LAGS[int(random.random() * len(_LAGS))]


class Steps:
    """Stands in for `ctx`, `ctx.step` and `ctx.group`, as far as the shop uses them."""

    def __init__(self, stage: "Stage", run: SampleRun, event: Any, max_attempts: int, stop_at: datetime) -> None:
        self._stage, self._run, self._max_attempts, self._stop_at = stage, run, max_attempts, stop_at
        self._uses: Counter[str] = Counter()
        self.event, self.attempt = event, 0
        self.attempts: list[Attempt] = []
        self.saved: list[Attempt] = []
        self.due_at = self.call_at = run.queued_at  # of the next call: when it could be made, and when it is

    @property
    def step(self) -> "Steps":
        return self

    group = step

    async def run(self, name: str, handler: Callable[..., Awaitable[object]], *arguments: object) -> object:
        key = self._key(name)
        for number in count(1):
            self.begin_attempt(number)
            try:
                output = await handler(*arguments)
            except inngest.NonRetriableError:
                raise  # the SDK reports it as the function's own
            except Exception as exception:
                attempt = self.end_attempt(key, name, "run", number)
                if not self.retry(attempt, as_reported(exception)):
                    self.saved.append(attempt)
                    raise StepFailed(attempt) from None
            else:
                attempt = self.end_attempt(key, name, "run", number)
                attempt.complete(json.dumps(output))
                self.saved.append(attempt)
                break
        return output

    async def send_event(self, name: str, event: inngest.Event) -> list[str]:
        self.begin_attempt(1)
        attempt = self.end_attempt(self._key(name), name, "run", 1)
        ids = [self._stage.send(event.name, dict(event.data), self.due_at).id]
        self._save(attempt, json.dumps(ids))
        return ids

    async def parallel(self, branches: Iterable[Callable[[], Awaitable[object]]]) -> tuple[object, ...]:
        planned_at, attempts, saved = self.end_call(), len(self.attempts), len(self.saved)
        outputs, failures, ends = [], [], [planned_at]
        for branch in branches:
            self._go_on_from(planned_at)
            try:
                outputs.append(await branch())
            except StepFailed as failure:
                failures.append(failure)
            except Stopped:
                # A group that is cut short is left to be planned again, so that an open run has one job.
                del self.attempts[attempts:], self.saved[saved:]
                self._go_on_from(planned_at)
                raise
            ends.append(self.due_at)
        for attempt in self.attempts[attempts:]:
            attempt.follows = saved
        self.saved[saved:] = sorted(self.saved[saved:], key=lambda attempt: attempt.ended_at or planned_at)
        self._go_on_from(max(ends))
        if failures:
            raise failures[0]
        return tuple(outputs)

    async def sleep(self, name: str, length: timedelta) -> None:
        attempt, wake_at = self._pause(name, "sleep", "sleeping", length, None)
        self._resume(attempt, wake_at, None)

    async def wait_for_event(self, name: str, event: str, if_exp: str, timeout: timedelta) -> StoredEvent | None:  # noqa: ASYNC109
        attempt, deadline = self._pause(name, "wait", "waiting", timeout, {"event": event, "if": if_exp})
        reply = self._stage.reply(event, deadline - timeout)
        if reply and reply.received_at <= deadline:
            self._resume(attempt, reply.received_at, reply.text)
            attempt.event_id = reply.id
            return reply
        self._resume(attempt, deadline, None)
        return None

    async def invoke(self, name: str, function: inngest.Function[Any], data: dict[str, object]) -> object:
        sent = {"function": function.id, "data": Raw(json.dumps(data))}
        attempt, deadline = self._pause(name, "invoke", "waiting", _INVOKE_TIMEOUT, sent)
        child = self._stage.invoke(function.id, data, attempt, deadline - _INVOKE_TIMEOUT)
        attempt.child_run_id = child.id
        self._resume(attempt, child.ended_at or deadline, child.output)
        if child.error:
            attempt.fail(Error.reported(child.error.encode()))
            raise StepFailed(attempt)
        return json.loads(child.output or "null")

    def begin_attempt(self, number: int) -> None:
        self.attempt = number - 1
        self._stage.network.begin_attempt(self.call_at, is_retry=number > 1)

    def end_call(self) -> datetime:
        ended_at = self.call_at + lag() + timedelta(seconds=self._stage.network.seconds)
        self._stage.network.seconds = 0
        if ended_at > self._stop_at:
            raise Stopped
        return ended_at

    def end_attempt(self, key: str, name: str, kind: str, number: int) -> Attempt:
        ended_at = self.end_call()
        if number > 1:
            self.attempts[-1].status, self.attempts[-1].latest = "failed", False
        attempt = self._add(key, number, name, kind, "completed", self.due_at, self.call_at)
        attempt.ended_at, attempt.duration_ms = ended_at, milliseconds_between(self.call_at, ended_at)
        self._go_on_from(ended_at)
        return attempt

    def retry(self, attempt: Attempt, error: Error, is_retriable: bool = True) -> bool:
        """Fail the attempt, and say whether another follows."""
        attempt.fail(error)
        if not is_retriable or attempt.number >= self._max_attempts:
            return False
        attempt.status, attempt.wake_at = "retrying", _RETRIES.retry_at(attempt.number - 1, self.due_at, None)
        self._go_on_from(attempt.wake_at)
        return True

    def _pause(self, name: str, kind: str, status: str, length: timedelta, sent: object) -> tuple[Attempt, datetime]:
        now = self.end_call()
        attempt = self._add(self._key(name), 1, name, kind, status, now, now)
        attempt.wake_at, attempt.input = now + length, payloads.encode(sent) if sent else None
        return attempt, now + length

    def _resume(self, attempt: Attempt, moment: datetime, output: str | None) -> None:
        if moment > self._stop_at:
            raise Stopped
        attempt.status, attempt.ended_at = "completed", min(moment + lag(), self._stop_at)
        self._save(attempt, output)
        self._go_on_from(attempt.ended_at)

    def _add(
        self, key: str, number: int, name: str, kind: str, status: str, queued_at: datetime, started_at: datetime
    ) -> Attempt:
        run = self._run
        attempt = Attempt(
            run.id, run.environment_id, run.function_id, key, number, name, kind, status, True, queued_at, started_at
        )
        attempt.follows = len(self.saved)
        self.attempts.append(attempt)
        return attempt

    def _save(self, attempt: Attempt, output: str | None) -> None:
        attempt.output = output
        self.saved.append(attempt)

    def _go_on_from(self, moment: datetime) -> None:
        self.due_at, self.call_at = moment, moment + lag()

    def _key(self, name: str) -> str:
        uses = self._uses[name]
        self._uses[name] += 1
        return _hashed(f"{name}:{uses}" if uses else name)


@lru_cache(maxsize=1024)
def _hashed(step_id: str) -> str:
    return hashlib.sha1(step_id.encode(), usedforsecurity=False).hexdigest()
