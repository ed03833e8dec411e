"""Times a bulk cancel and a bulk replay of Temporal workflows, each against the bare calls through the SDK."""

import argparse
import asyncio
import time
from collections.abc import Awaitable, Callable

from tests.support.directories import scratch_directory
from tests.support.server import Server
from tests.support.temporal import Namespace, TemporalServer
from tests.support.waiting import wait_for

MOST_AT_ONCE = 40  # as in a bulk action


def time_bare(namespace: Namespace, runs: int, call: Callable[[int], Awaitable[object]]) -> float:
    async def each() -> None:
        for first in range(0, runs, MOST_AT_ONCE):
            await asyncio.gather(*map(call, range(first, min(first + MOST_AT_ONCE, runs))))

    began = time.perf_counter()
    namespace.run(each(), 600)
    return time.perf_counter() - began


def time_bulk(server: Server, verb: str, status: str, runs: int) -> float:
    """From the request to `finished`, by which time every run shows the effect."""
    body = {"action": verb, "filter": {"status": status}}
    wait_for(
        lambda: time.sleep(1) or server.http.get("/env/dev/bulk/count/", params=body["filter"]).text == f"{runs:,}", 600
    )
    began = time.perf_counter()
    path = f"bulk/{server.http.post('/api/bulk', json=body).raise_for_status().json()['id']}"
    wait_for(lambda: time.sleep(0.25) or server.get(path)["state"] != "running", 600)
    seconds = time.perf_counter() - began
    assert server.get(path)["done"] == runs, server.get(path)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1_000)
    runs = parser.parse_args().runs
    with scratch_directory() as directory, TemporalServer(directory) as temporal:
        bare, followed = temporal.namespace(), temporal.namespace("default")

        def start(namespace: Namespace) -> float:
            client = namespace.client
            return time_bare(namespace, runs, lambda n: client.start_workflow("Order", n, id=str(n), task_queue="idle"))

        starting = start(bare)
        cancelling = time_bare(bare, runs, lambda n: bare.client.get_workflow_handle(str(n)).cancel())
        start(followed)
        with Server("dev", "--data-dir", directory / "data", "--temporal", temporal.address) as server:
            cancel = time_bulk(server, "cancel", "queued", runs)
            time_bare(followed, runs, lambda n: followed.client.get_workflow_handle(str(n)).terminate())
            replay = time_bulk(server, "replay", "cancelled", runs)
    for verb, ours, least in (("cancel", cancel, cancelling), ("replay", replay, starting)):
        print(f"{verb} {runs:,} workflows: {ours:.1f} s, {ours / least:.1f} times the SDK's {least:.1f} s")


if __name__ == "__main__":
    main()
