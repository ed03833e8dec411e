"""The servers and histories on which the benchmarks run."""

import subprocess
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, Self

import psycopg

from bench.engine_load import Load
from console.postgres import database_url
from tests.support.directories import scratch_directory
from tests.support.server import SIGNING_KEY, STEPWELL, Server
from tests.support.waiting import wait_for


class Stage(Server):
    """`stepwell dev` with signatures on, and a connection to its database."""

    def __init__(self, data_dir: Path, *options: object) -> None:
        super().__init__("dev", "--data-dir", data_dir, "--signing-key", SIGNING_KEY, *options)

    def __enter__(self) -> Self:
        super().__enter__()
        self.database_url = database_url(self.data_dir)
        self.database = psycopg.connect(self.database_url, autocommit=True)
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()
        super().__exit__()

    def value(self, query: str, *parameters: object) -> Any:
        return self.database.execute(query, parameters or None).fetchone()[0]

    def load(self, **shape: Any) -> Load:
        return Load(self.url, signing_key=SIGNING_KEY, **shape)

    def drain(self) -> None:
        """Waits until everything is routed and no call is due or under way."""
        busy = """
            SELECT EXISTS (SELECT FROM events_inbox) OR EXISTS (SELECT FROM engine_job WHERE state = 'leased')
                OR EXISTS (SELECT FROM engine_job WHERE state IN ('fresh', 'ready')), pg_sleep(0.1)
        """
        wait_for(lambda: not self.value(busy), 300)


@contextmanager
def fresh_stage(*options: object) -> Iterator[Stage]:
    with scratch_directory() as directory, Stage(directory, *options) as stage:
        yield stage


@contextmanager
def seeded_stage(runs: int, keep: Path | None = None) -> Iterator[Stage]:
    with nullcontext(keep) if keep else scratch_directory() as folder:
        if not (data_dir := folder / str(runs)).exists():
            seed = [STEPWELL, "seed", "--runs", str(runs), "--data-dir", data_dir]
            subprocess.run(seed, stdout=subprocess.DEVNULL, check=True)
        with Stage(data_dir) as stage:
            yield stage


@contextmanager
def repeating(work: Callable[[], object], pause: float = 0) -> Iterator[list[Any]]:
    """Does the work over and over in a thread, at least once, and gathers its results."""
    results, stopping = [], threading.Event()

    def repeat() -> None:
        results.append(work())
        while not stopping.wait(pause):
            results.append(work())

    with ThreadPoolExecutor(1) as pool:
        repeater = pool.submit(repeat)
        try:
            yield results
        finally:
            stopping.set()
        repeater.result()
