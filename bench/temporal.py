"""Times the backfill of a Temporal namespace, how soon changes show, and what sleeping workflows cost.

The baseline is the SDK alone, reading the same histories from the same dev server with no cap and no database.
"""

import argparse
import asyncio
import statistics
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import psycopg
from temporalio import activity, workflow

from console.postgres import database_url
from tests.support.directories import scratch_directory
from tests.support.server import Server
from tests.support.temporal import Namespace, TemporalServer
from tests.support.waiting import wait_for

PATIENCE = 3_600


@activity.defn
async def step(number: int) -> int:
    return number


@workflow.defn
class Order:
    @workflow.run
    async def run(self, order: dict[str, int]) -> None:
        for number in range(3):
            await workflow.execute_activity(step, number, start_to_close_timeout=timedelta(minutes=1))


@workflow.defn
class Sleeper:
    @workflow.run
    async def run(self, order: dict[str, int]) -> None:
        await workflow.sleep(timedelta(days=30))

    @workflow.signal
    def nudge(self) -> None:
        pass


async def in_parallel(work: Callable[[Any], Any], items: Any) -> None:
    remaining = iter(items)

    async def lane() -> None:
        for item in remaining:
            await work(item)

    await asyncio.gather(*(lane() for _ in range(16)))


def fill(namespace: Namespace, closed: int, sleeping: int) -> None:
    async def start(number: int) -> None:
        begin = namespace.client.start_workflow if number < sleeping else namespace.client.execute_workflow
        name = "Sleeper" if number < sleeping else "Order"
        await begin(name, {"order": number}, id=f"order-{number}", task_queue=namespace.queue)

    namespace.run(in_parallel(start, range(sleeping + closed)), PATIENCE)


def time_sdk_alone(namespace: Namespace) -> float:
    async def read_all() -> None:
        listed = [one async for one in namespace.client.list_workflows()]
        await in_parallel(lambda one: namespace.client.get_workflow_handle(one.id).fetch_history(), listed)

    began = time.perf_counter()
    namespace.run(read_all(), PATIENCE)
    return time.perf_counter() - began


def report(label: str, change: Callable[[int], Callable[[], object]], samples: int) -> None:
    """`change` does something in Temporal, and returns a test of whether Stepwell shows it."""
    lags = []
    for number in range(samples):
        time.sleep(number * 0.37 % 1)  # out of step with the sync's own second
        shows = change(number)
        began = time.perf_counter()
        wait_for(shows, PATIENCE)
        lags.append(time.perf_counter() - began)
    print(f"{label}: median {statistics.median(lags):.1f} s, longest {max(lags):.1f} s")


def measure(namespace: Namespace, server: Server, database: psycopg.Connection[Any], total: int, samples: int) -> None:
    def count(condition: str, *values: object) -> int:
        return len(database.execute(f"SELECT FROM runs_run WHERE {condition}", values).fetchall())

    def cpu_seconds() -> float:
        return float(sum(server.role("worker").cpu_times()[:2]))

    def start(_: int) -> Callable[[], object]:
        started.append(handle := namespace.start("Sleeper", {}))
        return lambda: count("external_id = %s", handle.run_id)

    def signal(number: int) -> Callable[[], object]:
        namespace.run(started[number].signal("nudge"))
        signalled = "external_id = %s AND id IN (SELECT run_id FROM runs_attempt WHERE name = 'nudge')"
        return lambda: count(signalled, started[number].run_id)

    def close(number: int) -> Callable[[], object]:
        namespace.run(namespace.client.get_workflow_handle(f"order-{number}").terminate())
        return lambda: count("status = 'cancelled'") > number

    started: list[Any] = []
    server.http.get("/env/dev/apps/temporal/new/")
    form = {"address": namespace.address, "csrfmiddlewaretoken": server.http.cookies["stepwell_csrf"]}
    server.http.post("/env/dev/apps/temporal/new/", data=form)
    wait_for(lambda: count("true"), PATIENCE)
    began, cpu = time.perf_counter(), cpu_seconds()
    report("A new workflow shows, during the backfill", start, 3)
    while count("true") < total + len(started):
        time.sleep(0.25)
    seconds, cpu = time.perf_counter() - began, cpu_seconds() - cpu
    print(f"Backfill: {total / seconds:,.0f} workflows a second, {1_000 * cpu / total:.1f} ms of the worker's CPU each")

    report("A new workflow shows", start, samples)
    report("A signal to a sleeping workflow shows", signal, samples)
    report("The end of a sleeping workflow shows", close, samples)
    cpu = cpu_seconds()
    time.sleep(10)
    memory = server.role("worker").memory_info().rss / 2**20
    print(f"At rest: the worker uses {10 * (cpu_seconds() - cpu):.0f}% of a core and {memory:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--closed", type=int, default=2_000, help="finished workflows of three activities")
    parser.add_argument("--sleeping", type=int, default=2_000, help="at least as many as --samples")
    parser.add_argument("--samples", type=int, default=10)
    chosen = parser.parse_args()
    total = chosen.closed + chosen.sleeping
    with scratch_directory() as directory, TemporalServer(directory) as temporal:
        namespace = temporal.namespace("default")
        with namespace.worker([Order, Sleeper], [step]):
            fill(namespace, chosen.closed, chosen.sleeping)
            print(f"The SDK alone: {total / time_sdk_alone(namespace):,.0f} histories a second")
            with (
                Server("dev", "--data-dir", directory / "data") as server,
                psycopg.connect(database_url(directory / "data") or "", autocommit=True) as database,
            ):
                measure(namespace, server, database, total, chosen.samples)


if __name__ == "__main__":
    main()
