"""The dispatcher's asyncio shell. There is no timer between rounds, so batches grow with the load."""

import asyncio
import logging
import math
import time
from datetime import timedelta
from itertools import accumulate

import msgspec

from db.shortcut import Shortcut
from db.thread import DatabaseThread
from engine.dispatch.advancing import Answered, forget_states
from engine.dispatch.calls import Call, Clients, make_call
from engine.dispatch.queues import Head
from engine.dispatch.retries import RetryPolicy
from engine.dispatch.rounds import Rounds
from engine.loops import QUEUE_PLANNING, Alarm, persist, plan_for_queues
from engine.protocol.errors import Error
from engine.protocol.replies import Failure, size_of
from ui.formats import counted

_CLAIMS_PER_ROUND = 200
# Started all at once, hundreds of calls would each wait for the others to be built, and overflow the processor's cache.
_CALLS_PER_TURN = 16
_BYTES_PER_ROUND = 64 * 2**20
_SWEEP_SECONDS = 2

log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self, clients: Clients, policy: RetryPolicy) -> None:
        self._clients = clients
        self._rounds = Rounds(policy)
        self._database = DatabaseThread("dispatcher", on_connect=plan_for_queues)
        self._shortcut = Shortcut(QUEUE_PLANNING)
        self._alarm = Alarm()
        self._in_flight: dict[int, tuple[Call, asyncio.Task[None]]] = {}  # by the call's identity
        self._answered: list[Answered] = []
        self._announced: list[Head] = []
        self._due_at = self._sweep_at = 0.0
        self._stop_at = math.inf

    def wake(self, announcement: str) -> None:
        """A queue has grown. Without an announcement, any may have."""
        if announcement:
            self._announced.append(msgspec.json.decode(announcement, type=Head))
        else:
            self._sweep_at = 0
        self._alarm.ring()

    def stop(self, seconds: float) -> None:
        """Make no more calls, and give the calls in flight this long to finish."""
        self._stop_at = min(self._stop_at, time.monotonic() + seconds)
        self._rounds.is_stopping = True
        if self._in_flight:
            log.info("Waiting up to %g s for %s in flight", seconds, counted(len(self._in_flight), "call"))
        self._alarm.ring()

    async def run(self) -> None:
        while time.monotonic() < self._stop_at and (self._stop_at == math.inf or self._in_flight or self._answered):
            await persist(self._play_round, "dispatch")
            if not self._answered:
                await self._alarm.wait_until(min(self._due_at, self._sweep_at, self._stop_at))
        abandoned = [call for call, _ in self._in_flight.values()]
        for _, task in self._in_flight.values():
            task.cancel()
        if self._answered:
            await persist(self._play_round, "save the last answers")
        abandoned += [call for call, _ in self._answered]
        if abandoned:
            log.warning(
                "Stopping with %s unfinished, which another engine will make again", counted(len(abandoned), "call")
            )
            # So that the next engine takes these over at once.
            await persist(lambda: self._database.run(self._rounds.extend_leases, abandoned, timedelta(0)), "end leases")

    async def _play_round(self) -> None:
        now = time.monotonic()
        sweep = now >= self._sweep_at
        if sweep:
            self._sweep_at = now + _SWEEP_SECONDS
            held = [call for call, _ in (*self._in_flight.values(), *self._answered)]
            await self._database.run(self._rounds.extend_leases, held)
        has_other_work = sweep or self._announced or now >= self._due_at
        if not (has_other_work or self._answered):
            return
        sizes = accumulate((size_of(answer.reply) for _, answer in self._answered), initial=0)
        count = sum(size < _BYTES_PER_ROUND for size in sizes)
        answered, self._answered = self._answered[:count], self._answered[count:]
        announced, self._announced = self._announced, []
        try:
            calls = None if has_other_work else await self._rounds.play_plain_steps(answered, self._shortcut)
            if calls is None:
                played = await self._database.run(self._rounds.play, answered, _CLAIMS_PER_ROUND, sweep, announced)
                calls, self._due_at = played.calls, played.next_due
        except Exception:
            forget_states(answered)
            self._answered += answered
            self._sweep_at = 0
            raise
        loop = asyncio.get_running_loop()
        for count, call in enumerate(calls, 1):
            self._in_flight[id(call)] = call, loop.create_task(self._call(call))
            if count % _CALLS_PER_TURN == 0:
                await asyncio.sleep(0)

    async def _call(self, call: Call) -> None:
        try:
            answer = await make_call(self._clients, call)
        except Exception as error:
            log.exception("Could not make a call for run %s", call.run_id)
            failure = Failure(Error.of("CallFailed", f"Stepwell could not make the call: {type(error).__name__}."))
            answer = call.answer(failure, call.clock.now())
        del self._in_flight[id(call)]
        self._answered.append((call, answer))
        self._alarm.ring()
