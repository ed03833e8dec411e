"""Python collects garbage by count and not size, so the cycles that large requests leave could hold gigabytes."""

import gc

import psutil

_MOST_GROWTH_BYTES = 64 * 2**20


class GrowthWatch:
    def __init__(self) -> None:
        self._process = psutil.Process()
        self._settled = self._resident()

    def collect_if_grown(self) -> None:
        resident = self._resident()
        self._settled = min(self._settled, resident)
        if resident > self._settled + _MOST_GROWTH_BYTES:
            gc.collect()
            self._settled = self._resident()

    def _resident(self) -> int:
        return int(self._process.memory_info().rss)
