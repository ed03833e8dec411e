"""Temporal workflows to act on, and the console that acts on them."""

import asyncio
from collections import Counter
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ApplicationError

from access.audit import Actor
from sources.temporal.namespaces.actions import Settings, add_namespace
from tests.support.syncing import sync_now

ONCE = {"start_to_close_timeout": timedelta(seconds=10), "retry_policy": RetryPolicy(maximum_attempts=1)}


@workflow.defn
class Order:
    @workflow.run
    async def run(self, order: dict) -> int:
        steps = (workflow.execute_activity(step, order["order"], **ONCE) for step in ("charge", "ship"))
        if order.get("is_parallel"):
            started = [asyncio.ensure_future(step) for step in steps]
            await workflow.wait(started)
            steps = iter(started)
        for step in steps:
            await step
        return order["order"]


@workflow.defn
class Tally:
    def __init__(self):
        self.numbers = []

    @workflow.run
    async def run(self, *numbers: int) -> int:
        self.numbers += numbers
        await asyncio.sleep(3600)

    @workflow.signal(description="Adds a number")
    def add(self, number: int) -> None:
        self.numbers.append(number)

    @workflow.query
    def total(self, factor: int = 1) -> int:
        return sum(self.numbers) * factor


class Shop:
    """Shipping fails while `is_broken`. Each side effect is counted in `done`."""

    def __init__(self, namespace):
        self.namespace, self.is_broken, self.done = namespace, True, Counter()

    def worker(self):
        @activity.defn
        async def charge(order: int) -> None:
            self.done["charge", order] += 1

        @activity.defn
        async def ship(order: int) -> None:
            if self.is_broken:
                raise ApplicationError("The carrier is down", type="CarrierError")
            self.done["ship", order] += 1

        return self.namespace.worker([Order, Tally], [charge, ship])

    def ended(self, handle):
        async def wait():
            await asyncio.gather(handle.result(follow_runs=False), return_exceptions=True)

        self.namespace.run(wait())
        return handle


class Console:
    """The JSON API on a namespace that is synced only when a test asks."""

    def __init__(self, client, environment, namespace):
        self.client, self.namespace = client, namespace
        self.stored = add_namespace(Actor(environment, "Test"), Settings(namespace.address, namespace.name))
        environment.audit_entries.all().delete()
        self._audit = environment.audit_entries.order_by("created_at")

    def sync(self, handle):
        return sync_now(self.stored, handle.id, handle.run_id)

    def handle(self, run):
        return self.namespace.client.get_workflow_handle(
            run["metadata"]["workflow_id"], run_id=run["metadata"]["run_id"]
        )

    def post(self, path, status=200, **body):
        response = self.client.post(f"/api/{path}", body, content_type="application/json")
        assert response.status_code == status, response.text
        return response.json()

    def get(self, path, **query):
        return self.client.get(f"/api/{path}", query).json()

    def audit(self):
        return list(self._audit.values_list("summary", flat=True))
