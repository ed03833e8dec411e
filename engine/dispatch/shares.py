"""Shares an engine's calls in flight, so that a function or an app that hangs cannot take them all.

An app may have no more calls in flight than there is room left, and a function no more than its app has left. Alone,
a function gets a third of the room and an app half; the more that hang, the less each gets, and some is always free.
"""

from collections import Counter
from collections.abc import Iterable

from django.conf import settings

from engine.catalog import EngineFunction
from engine.dispatch.advancing import Answered
from engine.dispatch.calls import Call

_BYTES_PER_CALL = 2**17  # a larger call counts as several
_FIRST_CLAIM = 25  # until its calls are in flight, how large they are is unknown


class Shares:
    def __init__(self) -> None:
        self._calls: Counter[int] = Counter()
        self._by_function: Counter[int] = Counter()
        self._by_app: Counter[int] = Counter()
        self._total, self._room = 0, 3 * settings.MAX_CALLS

    def replace(self, answered: Iterable[Answered], begun: Iterable[Call]) -> None:
        for sign, calls in ((-1, (call for call, _ in answered)), (1, begun)):
            for call in calls:
                self._count(call.function, sign, sign * (1 + len(call.body) // _BYTES_PER_CALL))

    def quotas(self, wanted: Iterable[tuple[EngineFunction, int]]) -> list[int]:
        """How many of the jobs that each would claim it may."""
        granted = []
        for function, count in wanted:
            calls, own = self._calls[function.id], self._by_function[function.id]
            weight = -(-own // calls) if calls else 1
            # Each call takes its weight from the room, from the app's part and from the function's.
            left = (self._room - self._total - self._by_app[function.app_id] - own) // (3 * weight)
            quota = max(min(count, left, calls + _FIRST_CLAIM), 0 if calls else 1)
            self._count(function, quota, quota * weight)
            granted.append((function, quota, weight))
        for function, quota, weight in granted:
            self._count(function, -quota, -quota * weight)
        return [quota for _, quota, _ in granted]

    def _count(self, function: EngineFunction, calls: int, weight: int) -> None:
        self._calls[function.id] += calls
        self._by_function[function.id] += weight
        self._by_app[function.app_id] += weight
        self._total += weight
