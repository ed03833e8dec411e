"""The dispatcher's asyncio shell. There is no timer between rounds, so batches grow with the load."""

import asyncio
import logging
import math
import time
from datetime import timedelta

import aiohttp

from db.thread import DatabaseThread
from engine.dispatch.calls import Call, make_call
from engine.dispatch.decisions import Answer
from engine.dispatch.retries import RetryPolicy
from engine.dispatch.rounds import Answered, Rounds
from engine.loops import Alarm, persist, plan_for_queues
from engine.protocol.errors import Error
from engine.protocol.replies import Failure

MAX_CALLS = 1_000
_MAX_BYTES_IN_FLIGHT = 256 * 2**20
_CLAIMS_PER_ROUND = 200
_SWEEP_SECONDS = 2
_GRACE_SECONDS = 5

log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self, http: aiohttp.ClientSession, policy: RetryPolicy) -> None:
        self._http = http
        self._rounds = Rounds(policy)
        self._database = DatabaseThread("dispatcher", on_connect=plan_for_queues)
        self._alarm = Alarm()
        self._in_flight: dict[asyncio.Task[None], Call] = {}
        self._bytes_in_flight = 0
        self._answered: list[Answered] = []
        self._claim_at = self._sweep_at = 0.0
        self._stop_at = math.inf

    def wake(self) -> None:
        """A job may have become ready."""
        self._claim_at = 0
        self._alarm.ring()

    def stop(self) -> None:
        """Claim nothing more, and give the calls in flight a moment to finish."""
        self._stop_at = min(self._stop_at, time.monotonic() + _GRACE_SECONDS)
        self._alarm.ring()

    async def run(self) -> None:
        while time.monotonic() < self._stop_at and (self._stop_at == math.inf or self._in_flight or self._answered):
            await persist(self._play_round, "dispatch")
            if not self._answered:
                claim_at = self._claim_at if self._capacity() else math.inf
                await self._alarm.wait_until(min(claim_at, self._sweep_at, self._stop_at))
        abandoned = list(self._in_flight.values())
        for task in self._in_flight:
            task.cancel()
        # So that the next engine takes these over at once.
        await self._database.run(self._rounds.extend_leases, abandoned, timedelta(0))

    async def _play_round(self) -> None:
        now = time.monotonic()
        sweep = now >= self._sweep_at
        if sweep:
            self._sweep_at = now + _SWEEP_SECONDS
            held = [*self._in_flight.values(), *(call for call, _ in self._answered)]
            await self._database.run(self._rounds.extend_leases, held)
        capacity = self._capacity() if sweep or now >= self._claim_at else 0
        if not (self._answered or capacity):
            return
        if capacity:
            self._claim_at = math.inf
        answered, self._answered = self._answered, []
        try:
            played = await self._database.run(self._rounds.play, answered, capacity, sweep)
        except Exception:
            self._answered += answered
            self._sweep_at = 0
            raise
        if played.next_due is not None:
            self._claim_at = min(self._claim_at, played.next_due)
        for call in played.calls:
            self._bytes_in_flight += len(call.body)
            self._in_flight[asyncio.create_task(self._call(call))] = call

    async def _call(self, call: Call) -> None:
        try:
            answer = await make_call(self._http, call)
        except Exception as error:
            log.exception("Could not call the app for run %s", call.run_id)
            failure = Failure(Error.of("CallFailed", f"Stepwell could not make the call: {error!r}"))
            answer = Answer(failure, call.steps_sent, call.clock.now(), call.clock.now())
        del self._in_flight[asyncio.current_task()]  # type: ignore[arg-type]
        self._bytes_in_flight -= len(call.body)
        self._answered.append((call, answer))
        self._alarm.ring()

    def _capacity(self) -> int:
        if self._stop_at < math.inf or self._bytes_in_flight > _MAX_BYTES_IN_FLIGHT:
            return 0
        return max(0, min(_CLAIMS_PER_ROUND, MAX_CALLS - len(self._in_flight) - len(self._answered)))
