"""Sends events as a careful client does: each has an id, and a request is repeated until it is acknowledged."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import httpx

from tests.chaos.orders import EVENT_KEY

_THREADS, _EVENTS_PER_REQUEST, _SECONDS_BETWEEN_TRIES = 4, 10, 0.2


class Receipt(NamedTuple):
    numbers: list[int]
    event_ids: list[str]
    sent_at: float  # when the try that succeeded began
    acknowledged_at: float


class Sender:
    def __init__(self, url):
        self.receipts = []
        self.refusals = Counter()  # by status, or by the name of the error
        self._http = httpx.Client(base_url=url, timeout=30, trust_env=False)
        self._pool, self._requests, self._closed = ThreadPoolExecutor(_THREADS), [], threading.Event()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closed.set()
        self._pool.shutdown(wait=False, cancel_futures=True)

    @property
    def is_done(self):
        return all(request.done() for request in self._requests)

    def send_steadily(self, orders, rate):
        """Takes as long as the rate says, whether or not they are acknowledged meanwhile."""
        began = time.monotonic()
        for first in range(0, len(orders), _EVENTS_PER_REQUEST):
            batch = orders[first : first + _EVENTS_PER_REQUEST]
            self._requests.append(self._pool.submit(self._deliver, batch))
            time.sleep(max(0, began + (first + len(batch)) / rate - time.monotonic()))

    def _deliver(self, orders):
        while not self._closed.is_set():
            sent_at = time.time()
            try:
                response = self._http.post(f"/e/{EVENT_KEY}", json=[order.as_event() for order in orders])
            except httpx.TransportError as error:
                self.refusals[type(error).__name__] += 1
            else:
                if response.status_code == 200:
                    numbers = [order.number for order in orders]
                    self.receipts.append(Receipt(numbers, response.json()["ids"], sent_at, time.time()))
                    return
                self.refusals[str(response.status_code)] += 1
            self._closed.wait(_SECONDS_BETWEEN_TRIES)
