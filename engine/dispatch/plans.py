"""Turns a step that the app leaves to the engine into the job and attempt that hold its place."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from engine.catalog import Catalog
from engine.dispatch.gateways import seal
from engine.dispatch.state import Attempt, RunState
from engine.durations import parse_deadline
from engine.expressions import ExpressionError, compile_expression
from engine.invocations import Caller, invocation
from engine.jobs import Action, Job
from engine.lifecycle import NewWait
from engine.limits import MAX_PAUSE
from engine.names import NameClaim, signal_name
from engine.protocol.errors import Error
from engine.protocol.gateways import read_request
from engine.protocol.replies import Operation
from events import payloads
from events.limits import MAX_NAME_LENGTH
from events.models import Event
from events.parsing import read_invocation


class InvalidStep(Exception):
    def __init__(self, step: Operation, problem: object) -> None:
        super().__init__(f'The step "{step.label}" is invalid: {str(problem).rstrip(".")}.')
        self.step_key = step.id


@dataclass
class Planner:
    run: RunState
    reporter: Job
    catalog: Catalog
    listening_since: datetime
    follows: int  # how many results the call knew of
    now: datetime

    def plan(self, step: Operation) -> None:
        kind, action, plan = PLANS[step.op]
        job = self.reporter.sibling(step.id, action, self.now)
        job.races = step.option("parallelMode") in ("race", "Race") or job.version == 1
        attempt = self.run.open_attempt(step.id, step.label, kind, self.now)
        attempt.kind, attempt.status, attempt.started_at = kind, "queued", None
        attempt.follows = self.follows
        try:
            plan(self, step, job, attempt)
        except (ValueError, ExpressionError) as problem:
            raise InvalidStep(step, problem) from None
        self.run.put_job(job)

    def _call(self, step: Operation, job: Job, attempt: Attempt) -> None:
        job.attempt_key = step.id

    def _fetch(self, step: Operation, job: Job, attempt: Attempt) -> None:
        request = read_request(step)
        job.attempt_key, job.content, attempt.input = step.id, seal(request), request.summary()

    def _sleep(self, step: Operation, job: Job, attempt: Attempt) -> None:
        # The Python and TypeScript SDKs put the time in `name`.
        wake_at = self._deadline(step.option("duration") or step.name)
        job.queue(wake_at, self.now)
        attempt.status, attempt.started_at, attempt.wake_at = "sleeping", self.now, wake_at

    def _wait(self, step: Operation, job: Job, attempt: Attempt) -> None:
        event_name = step.option("event") or payloads.storable(step.name or "")
        if not 0 < len(event_name) <= MAX_NAME_LENGTH:
            raise ValueError(f"an event's name has 1 to {MAX_NAME_LENGTH} characters")
        if condition := step.option("if") or None:
            compile_expression(condition)
        attempt.input = payloads.encode({"event": event_name, "if": condition})
        wait = self._park(job, attempt, step.option("timeout"))
        wait.event_name, wait.condition = event_name, condition

    def _signal(self, step: Operation, job: Job, attempt: Attempt) -> None:
        if not (signal := step.option("signal")):
            raise ValueError("it names no signal")
        attempt.input = payloads.encode({"signal": signal})
        self._park(job, attempt, step.option("timeout"))
        name = signal_name(self.run.environment_id, signal)
        self.run.changes.signals.append(NameClaim(name, job.run_id, step.id, step.option("conflict") == "replace"))

    def _invoke(self, step: Operation, job: Job, attempt: Attempt) -> None:
        slug = step.option("function_id") or ""
        data, extras = read_invocation(payloads.exact(step.object_option("payload") or b"{}"))
        attempt.input = payloads.encode({"function": slug, "data": data})
        environment_id = self.run.environment_id
        if function := self.catalog.find(environment_id, slug):
            self._park(job, attempt, step.option("timeout") or "365d")
            caller = Caller(job.run_id, step.id)
            event = invocation(environment_id, function.id, slug, data, Event.Origin.STEP, extras, caller)
            self.run.changes.events.append(event)
        else:
            attempt.status, attempt.started_at = "waiting", self.now
            job.content = Error.of("InngestFunctionNotFound", f"No app has synced a function {slug[:300]}.").text

    def _park(self, job: Job, attempt: Attempt, timeout: str | None) -> NewWait:
        deadline = self._deadline(timeout)
        job.state, job.due_at = "parked", deadline
        attempt.status, attempt.started_at, attempt.wake_at = "waiting", self.now, deadline
        wait = NewWait(job.run_id, job.step_key, self.run.environment_id, self.listening_since, deadline)
        self.run.changes.waits.append(wait)
        return wait

    def _deadline(self, text: str | None) -> datetime:
        deadline = parse_deadline(text or "", self.now)
        if deadline - self.now > MAX_PAUSE:
            raise ValueError(f"it may last {MAX_PAUSE.days} days at most")
        return max(deadline, self.now)


# For each operation: the kind of its step, what its job does, and how it is planned.
PLANS: dict[str, tuple[str, Action, Callable[[Planner, Operation, Job, Attempt], None]]] = {
    "StepPlanned": ("run", "call", Planner._call),
    "Gateway": ("fetch", "fetch", Planner._fetch),
    "AIGateway": ("ai", "fetch", Planner._fetch),
    "Sleep": ("sleep", "pause", Planner._sleep),
    "WaitForEvent": ("wait", "pause", Planner._wait),
    "WaitForSignal": ("signal", "pause", Planner._signal),
    "InvokeFunction": ("invoke", "pause", Planner._invoke),
}
