"""A job: the one thing that will next happen to a run or to one of its steps."""

from datetime import datetime, timedelta
from typing import Literal, Self

import msgspec

# The step key of the job that asks the app what comes next.
DISCOVERY = ""
# That of a parked job that only holds its run's slot under a limit on open runs. It is readied when the run ends.
RUN_SLOT = "slot:run"
# The states in which a job stands in one of its function's queues, ordered by `rank`.
QUEUES = ("timed", "held", "fresh", "ready")

Action = Literal["call", "fetch", "pause"]
State = Literal[
    "timed",  # until `due_at`; a limited job then faces its gates
    "parked",  # until the router ends its wait
    "held",  # a first call, until its function is resumed
    "blocked",  # in a lane, until its gates have room
    "fresh",  # a first call that may be claimed, queued apart so that a flood of them delays no run in progress
    "ready",  # may be claimed
    "leased",
]


class Job(msgspec.Struct):
    """A row of `engine_job`."""

    run_id: str
    step_key: str
    function_id: int
    action: Action  # call the app, make a request for it, or end a sleep, wait or invocation
    state: State
    due_at: datetime
    rank: datetime
    run_rank: datetime  # when the run could first start, less its priority: the order of blocked jobs
    priority: int = 0  # seconds
    rules: int = 0  # the `GateRules.fingerprint` under which the next two were worked out
    slots: list[int] | None = None  # the gate of each concurrency limit
    throttle: int | None = None  # the gate of the throttle, until the run has passed it
    holds_slots: bool = False
    generation: int = 0  # new at each claim; a reply from an older one is ignored
    attempt: int = 0  # from 0, as the SDKs count
    losses: int = 0
    version: int = -1  # of the protocol, once the app has named it
    races: bool = False  # the run goes on when this step ends, whatever else is open
    attempt_key: str | None = None  # the step that this job's calls are attempts at, where that is known
    event_id: str | None = None  # what resumed a wait
    content: str | None = None  # a fetch's encrypted request, a signal's payload, or why an invocation failed

    def queue(self, due_at: datetime, now: datetime) -> None:
        self.due_at = due_at
        if due_at > now or (self.action != "pause" and (self.slots or self.throttle)):
            self.state, self.rank = "timed", due_at
        else:
            self.state, self.rank = "ready", due_at - timedelta(seconds=self.priority)

    def hold(self) -> None:
        self.state, self.rank = "held", self.run_rank

    def sibling(self, step_key: str, action: Action, now: datetime) -> Self:
        """Another job of the same run, due now."""
        job = type(self)(self.run_id, step_key, self.function_id, action, "ready", now, now, self.run_rank)
        job.priority, job.rules, job.slots, job.version = self.priority, self.rules, self.slots, self.version
        job.queue(now, now)
        return job
