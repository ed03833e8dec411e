"""What a piece of work costs the server: every process of Stepwell, and PostgreSQL's."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil

_SAMPLE_SECONDS = 0.03
_SAMPLES_A_LISTING = 8


@dataclass
class Cost:
    seconds: float = 0
    cpu_seconds: float = 0
    before_mb: float = 0
    peak_mb: float = 0

    @property
    def rise_mb(self) -> float:
        return self.peak_mb - self.before_mb


class Meter:
    def __init__(self, most_mb: float, *process_ids: int) -> None:
        """These processes and their children are killed if together they hold more than `most_mb`."""
        self._most_mb = most_mb
        self._roots = [psutil.Process(process_id) for process_id in process_ids]

    @contextmanager
    def measure(self) -> Iterator[Cost]:
        before = _megabytes(self._processes())
        cost, done = Cost(before_mb=before, peak_mb=before), threading.Event()
        sampler = threading.Thread(target=self._sample, args=(cost, done))
        cpu, began = self._cpu_seconds(), time.perf_counter()
        sampler.start()
        try:
            yield cost
        finally:
            cost.seconds, cost.cpu_seconds = time.perf_counter() - began, max(0, self._cpu_seconds() - cpu)
            done.set()
            sampler.join()

    def _sample(self, cost: Cost, done: threading.Event) -> None:
        while not done.is_set():
            processes = self._processes()
            for _ in range(_SAMPLES_A_LISTING):
                cost.peak_mb = max(cost.peak_mb, _megabytes(processes))
                done.wait(_SAMPLE_SECONDS)
            if cost.peak_mb > self._most_mb:
                for process in processes:
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
                return

    def _processes(self) -> set[psutil.Process]:
        found = set()
        for root in self._roots:
            with suppress(psutil.NoSuchProcess):
                found |= {root, *root.children(recursive=True)}
        return found

    def _cpu_seconds(self) -> float:
        total = 0.0
        for process in self._processes():
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])  # its own, and that of its children that have ended
        return total


def _megabytes(processes: set[psutil.Process]) -> float:
    """Shared pages are left out, or PostgreSQL's buffers would count once for each of its processes."""
    total = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            memory = process.memory_info()
            total += memory.rss - getattr(memory, "shared", 0)
    return total / 1e6
