"""Group commit: requests that arrive together share one transaction, and each learns its own fate."""

import asyncio
from collections import deque

from django.db import DataError, IntegrityError

from db.errors import cause_of
from db.thread import DatabaseThread
from events.models import Event
from events.store import EventRefused, NewEvent, store_events

_EVENTS_PER_COMMIT = 2_000
_BYTES_PER_COMMIT = 16 * 2**20


class GroupCommit:
    def __init__(self, database: DatabaseThread) -> None:
        self._database = database
        self._waiting: deque[tuple[list[NewEvent], int, asyncio.Future[Exception | None]]] = deque()
        self._writer: asyncio.Task[None] | None = None

    async def store(self, events: list[NewEvent], size: int) -> None:
        """Returns once the events are committed."""
        result = asyncio.get_running_loop().create_future()
        self._waiting.append((events, size, result))
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write())
        if error := await asyncio.shield(result):
            raise error

    async def _write(self) -> None:
        while self._waiting:
            requests, results, event_count, byte_count = [], [], 0, 0
            while self._waiting and event_count < _EVENTS_PER_COMMIT and byte_count < _BYTES_PER_COMMIT:
                events, size, result = self._waiting.popleft()
                requests.append(events)
                results.append(result)
                event_count += len(events)
                byte_count += size
            try:
                errors = await self._database.run(store_requests, requests)
            except Exception as error:
                errors = [error] * len(requests)
            for result, outcome in zip(results, errors, strict=True):
                result.set_result(outcome)


def store_requests(requests: list[list[NewEvent]]) -> list[Exception | None]:
    """For each request, why it was refused, or None. A request that PostgreSQL refuses takes no other with it."""
    try:
        store_events([event for events in requests for event in events])
    except (DataError, IntegrityError) as error:
        if len(requests) > 1:
            return [store_requests([events])[0] for events in requests]
        return [_refusal(requests[0], error)]
    return [None] * len(requests)


def _refusal(events: list[NewEvent], error: Exception) -> EventRefused | None:
    if isinstance(error, DataError):
        return EventRefused(f"The payload cannot be stored: {cause_of(error)}.")
    ids = [event.id for event in events]
    stored = Event.objects.filter(id__in=ids, environment=events[0].environment_id).values_list("id", "name", "payload")
    if set(stored) == {(event.id, event.name, event.payload) for event in events}:
        return None  # an SDK's retry of a request that was committed
    return EventRefused("The x-inngest-event-id-seed header was already used for other events.")
