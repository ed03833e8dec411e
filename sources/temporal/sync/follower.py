"""One namespace's sync: list what is new, read what is due, and save the readings as they come."""

import asyncio
import logging
import threading
import time
from collections.abc import Awaitable
from concurrent.futures import Future, wait
from contextlib import suppress
from datetime import timedelta

from django.db import connection
from django.db.models.functions import Now
from temporalio.client import Client

from db.errors import TRANSIENT_ERRORS, cause_of
from events.payloads import storable
from sources.temporal.client import TemporalError, submit
from sources.temporal.control.queues import sample_queues
from sources.temporal.models import Namespace
from sources.temporal.namespaces.standing import note_failure, note_success
from sources.temporal.sync import listing
from sources.temporal.sync.reading import Reading, read
from sources.temporal.sync.saving import save_failure, save_loss, save_readings

log = logging.getLogger(__name__)

CALLS_PER_SECOND = 200  # descriptions and pages of history. Lists, which Temporal limits more tightly, are extra
_ROUND_SECONDS = 0.25
_LIST_SECONDS, _FAR_LIST_SECONDS = 1.0, 30.0
_LONGEST_BACK_OFF_SECONDS = 5.0
_SECONDS_TO_READ = 120
_MOST_IN_FLIGHT = 64
_LARGE_BYTES, _MOST_BYTES = 250_000, 16_000_000  # a history may have 50 MB, so large ones wait for room
_ASKED_WITH = "run", "workflow_id", "temporal_run_id", "state", "is_listed_closed"
# A list cannot show that a signal woke an open workflow, so those that are not due are described in turn.
_TURNS_PER_SECOND, _LEAST_TURN = 25, timedelta(seconds=1.5)


class Pacer:
    """Spaces calls evenly. It is awaited only on the client's loop."""

    def __init__(self, per_second: float) -> None:
        self._gap, self._next_at = 1 / per_second, 0.0

    async def __call__(self) -> None:
        now = time.monotonic()
        at = max(now, self._next_at)
        self._next_at = at + self._gap
        await asyncio.sleep(at - now)

    def hold(self, seconds: float) -> None:
        self._next_at = max(self._next_at, time.monotonic() + seconds)


class Follower:
    def __init__(self, namespace: Namespace) -> None:
        self._namespace = namespace
        self._pacer = Pacer(CALLS_PER_SECOND)
        self._in_flight: dict[Future[Reading], str] = {}
        self._sizes: dict[str, int] = {}
        self._list_at = self._far_list_at = self._sample_at = self._turned_at = 0.0

    def run(self, stopped: threading.Event) -> None:
        back_off = 0.0
        while not stopped.wait(back_off):
            started = time.monotonic()
            try:
                self.step()
                back_off = 0.0
            except Exception as error:
                back_off = min(max(2 * back_off, 0.5), _LONGEST_BACK_OFF_SECONDS)
                self._report(error)
            finally:
                connection.close()  # back to the pool, which the worker's tasks share
            if not self._in_flight:
                stopped.wait(started + _ROUND_SECONDS - time.monotonic())
        for future in self._in_flight:
            future.cancel()

    def step(self) -> None:
        if time.monotonic() >= self._list_at:
            self._list()
        self._start_reading()
        if self._in_flight:
            connection.close()
            self._save(list(wait(self._in_flight, _ROUND_SECONDS).done))

    def _list(self) -> None:
        now = time.monotonic()
        namespace = self._namespace = Namespace.objects.select_related("app").get(id=self._namespace.id)
        is_far = now >= self._far_list_at
        if is_far:
            listing.recognise(namespace)
        listing.follow(namespace, listing.NEAR)
        if is_far:
            listing.follow(namespace, listing.FAR)
            self._far_list_at = now + _FAR_LIST_SECONDS
        listing.scan(namespace)
        note_success(namespace)
        if namespace.error:
            log.info("Temporal at %s answers again.", namespace)
        self._list_at = now + _LIST_SECONDS
        if now >= self._sample_at:
            try:
                sample_queues(namespace.app)
            except TemporalError:  # the runs are right without it, and the page shows the sample's age
                self._sample_at = now + _FAR_LIST_SECONDS

    def _start_reading(self) -> None:
        """New and moving work first, then the open workflows whose turn it is, and the backfill with what is left."""
        now, executions = time.monotonic(), self._namespace.executions
        turns = int(_TURNS_PER_SECOND * min(now - self._turned_at, 1))
        self._turned_at = now if turns else self._turned_at
        due = executions.filter(due_at__lte=Now()).order_by("due_at")
        for wanted, most in (
            (due.filter(is_backfill=False), _MOST_IN_FLIGHT),
            (executions.filter(checked_at__lt=Now() - _LEAST_TURN).order_by("checked_at"), turns),
            (due.filter(is_backfill=True), _MOST_IN_FLIGHT),
        ):
            if (room := min(most, _MOST_IN_FLIGHT - len(self._in_flight))) > 0:
                waiting = wanted.exclude(run__in=list(self._in_flight.values()))
                for size, *asked in waiting.values_list("listed_bytes", *_ASKED_WITH)[:room]:
                    if size <= _LARGE_BYTES or sum(self._sizes.values()) < _MOST_BYTES:
                        self._sizes[asked[0]] = size
                        self._start(*asked)

    def _start(self, run_id: str, workflow_id: str, temporal_run_id: str, state: str, is_closed: bool) -> None:
        def work(client: Client) -> Awaitable[Reading]:
            return read(client, workflow_id, temporal_run_id, state, is_closed, self._pacer)

        self._in_flight[submit(self._namespace, work, _SECONDS_TO_READ)] = run_id

    def _save(self, done: list[Future[Reading]]) -> None:
        readings = {}
        for future in done:
            run_id = self._in_flight.pop(future)
            del self._sizes[run_id]
            try:
                readings[run_id] = future.result()
            except Exception as error:
                self._fail(run_id, error)
        self._save_together(readings)

    def _save_together(self, readings: dict[str, Reading]) -> None:
        """If that fails, singly, so that only the culprit is held back."""
        try:
            if readings:
                save_readings(self._namespace, list(readings.values()))
        except TRANSIENT_ERRORS:
            raise
        except Exception as error:
            for run_id, reading in readings.items():
                if len(readings) == 1:
                    self._fail(run_id, error)
                else:
                    self._save_together({run_id: reading})

    def _fail(self, run_id: str, error: Exception) -> None:
        code = error.code if isinstance(error, TemporalError) else None
        if code == "NOT_FOUND":
            save_loss(run_id)
            return
        if code == "RESOURCE_EXHAUSTED":
            self._pacer.hold(2)
        elif code is None:
            log.error("Cannot read the Temporal run %s: %s", run_id, _in_words(error))
        save_failure(run_id, _in_words(error))

    def _report(self, error: Exception) -> None:
        self._list_at = self._far_list_at = 0.0
        if isinstance(error, TRANSIENT_ERRORS):  # the worker's own connection reports an absent database
            return
        namespace, words = self._namespace, _in_words(error)
        if words != namespace.error:
            log.warning("Cannot sync %s. %s", namespace, words, exc_info=not isinstance(error, TemporalError))
        with suppress(*TRANSIENT_ERRORS):
            note_failure(namespace, words)


def _in_words(error: Exception) -> str:
    return str(error) if isinstance(error, TemporalError) else storable(f"{type(error).__name__}: {cause_of(error)}")
