"""Routes sample events to the shop's functions, and to no others."""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import msgspec

from console.samples.apps import SampleFunction
from console.samples.network import Network
from console.samples.rows import Chunk, SampleEvent, SampleRun, id_at
from console.samples.runs import play_run
from console.samples.steps import lag
from console.samples.timeline import Timeline
from engine.dispatch.state import Attempt
from engine.invocations import INVOKED
from engine.routing.offers import Offer
from engine.routing.starts import Outcome
from engine.routing.triggers import why_no_match
from events.store import StoredEvent
from runs.cron import ticks_after
from runs.models import Tick

Data = dict[str, Any]


class Reply(NamedTuple):
    """An event that is sent this long after a run has begun to listen for it."""

    after: timedelta
    data: Data


class Stage:
    def __init__(self, functions: Sequence[SampleFunction], timeline: Timeline, network: Network) -> None:
        self.now, self.network, self.chunk = timeline.now, network, Chunk()
        self._timeline, self._environment_id = timeline, functions[0].engine.environment_id
        self._replies: Mapping[str, Reply] = {}
        self._by_slug = {function.engine.slug: function for function in functions}
        self._listeners: dict[str | None, list[SampleFunction]] = defaultdict(list)
        for function in functions:
            for name in {trigger.event for trigger in function.triggers}:
                self._listeners[name].append(function)

    def take_chunk(self) -> Chunk:
        chunk, self.chunk = self.chunk, Chunk()
        return chunk

    def expect(self, replies: Mapping[str, Reply]) -> None:
        """For the runs that follow, by event name."""
        self._replies = replies

    def send(
        self,
        name: str,
        data: Data,
        moment: datetime,
        external_id: str | None = None,
        again_after: timedelta | None = None,
    ) -> StoredEvent:
        """Plays every run that follows from the event. `again_after` sends it a second time, as a duplicate."""
        event, started = self._store(name, data, moment, external_id), []
        for function in self._listeners[name]:
            if function.added_at > moment:
                continue
            if verdict := why_no_match(event, function.triggers):
                self.chunk.outcomes.append(Outcome(event.id, function.engine.id, *verdict))
            else:
                started.append((function, self._start(function, event, data)))
        if again_after and started and moment + again_after <= self.now:
            again = self._store(name, data, moment + again_after, external_id, duplicate=True)
            for function, run in started:
                same_id = Offer.of(again, function.engine, []).allowances[0]
                self.chunk.outcomes.append(Outcome(again.id, run.function_id, same_id.kind, same_id.detail, run.id))
        return event

    def reply(self, name: str, listening_since: datetime) -> StoredEvent | None:
        reply = self._replies.get(name)
        if reply is None or listening_since + reply.after > self.now:
            return None
        return self.send(name, reply.data, listening_since + reply.after)

    def invoke(self, slug: str, data: Data, caller: Attempt, moment: datetime) -> SampleRun:
        data = {**data, "_inngest": {"fn_id": slug, "correlation_id": f"{caller.run_id}.{caller.step_key}"}}
        return self._start(self._by_slug[slug], self._store(INVOKED, data, moment), data, caller.run_id)

    def tick(self, function: SampleFunction, cron: str, due_at: datetime, woke_at: datetime | None = None) -> None:
        """`woke_at` is when the engine came to it, if that was later."""
        woke_at = woke_at or due_at
        fired_at, time = woke_at + lag(), f"{due_at:%Y-%m-%dT%H:%M:%SZ}"
        tick = Tick(id=id_at(fired_at), function_id=function.engine.id, cron=cron, due_at=due_at)
        self.chunk.ticks.append(tick)
        if woke_at > due_at and next(ticks_after(cron, due_at)) <= woke_at:
            tick.state, tick.noted_at = Tick.State.MISSED, fired_at
            return
        data = {"cron": cron, "scheduledAt": time, "fireAt": time}
        event = self._store("inngest/scheduled.timer", data, fired_at, external_id=time)
        tick.state = Tick.State.LATE if woke_at > due_at else Tick.State.FIRED
        tick.fired_at, tick.event_id = fired_at, event.id
        self._start(function, event, data)

    def queue_delay(self, function: SampleFunction, moment: datetime) -> timedelta:
        if not function.engine.gates.slot_limits:
            return timedelta(0)
        return self._timeline.queue_delay(moment) * random.uniform(0.98, 1.02)

    def _store(
        self, name: str, data: Data, moment: datetime, external_id: str | None = None, duplicate: bool = False
    ) -> StoredEvent:
        event_id, ts, payload = id_at(moment), int(moment.timestamp() * 1000), msgspec.json.encode(data).decode()
        row = SampleEvent(event_id, self._environment_id, name, moment, ts, payload, data, external_id, duplicate)
        self.chunk.events.append(row)
        return StoredEvent(event_id, name, external_id, ts, moment, payload, None)

    def _start(self, function: SampleFunction, event: StoredEvent, data: Data, parent: str | None = None) -> SampleRun:
        moment = event.received_at
        run = SampleRun(id_at(moment), self._environment_id, function.engine.id, event.id, moment, parent)
        self.chunk.runs.append(run)
        self.chunk.outcomes.append(Outcome(event.id, run.function_id, "started", run_id=run.id))
        play_run(self, run, function, event, data)
        return run
