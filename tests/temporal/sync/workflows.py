import asyncio
from contextlib import suppress
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.common import RawValue, RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError

MINUTE = {"start_to_close_timeout": timedelta(minutes=1)}
ONCE = {**MINUTE, "retry_policy": RetryPolicy(maximum_attempts=1)}

broken = set()  # the names of whatever a test has broken for now


@activity.defn
async def echo(value: RawValue) -> RawValue:
    return value


@activity.defn
async def charge(card: str) -> str:
    while f"hang {card} {activity.info().attempt}" in broken:  # noqa: ASYNC110 (another thread changes it)
        await asyncio.sleep(0.02)
    if card in broken:
        raise ValueError(f"Declined on attempt {activity.info().attempt}")
    return "paid"


@workflow.defn
class Echo:
    @workflow.run
    async def run(self, value: RawValue) -> RawValue:
        return await workflow.execute_activity(echo, value, **ONCE)


@workflow.defn
class Pay:
    @workflow.run
    async def run(self, card: str, attempts: int = 1, interval: float = 0.05) -> str:
        await workflow.execute_activity("echo", "reserved", **ONCE)
        policy = RetryPolicy(timedelta(seconds=interval), 1, maximum_attempts=attempts)
        return await workflow.execute_activity(charge, card, retry_policy=policy, **MINUTE)


@workflow.defn
class Wait:
    """For the signal `go`, or for so many seconds."""

    def __init__(self):
        self.is_released = False

    @workflow.run
    async def run(self, seconds: float = 0) -> None:
        with suppress(TimeoutError):
            await workflow.wait_condition(lambda: self.is_released, timeout=seconds or None, timeout_summary="trial")

    @workflow.signal
    def go(self) -> None:
        self.is_released = True

    @workflow.signal
    def note(self, text: str) -> None:
        pass

    @workflow.update
    def double(self, number: int) -> int:
        if number < 0:
            raise ApplicationError("Too small", type="RangeError")
        return 2 * number


@workflow.defn
class Parent:
    @workflow.run
    async def run(self) -> None:
        await workflow.execute_child_workflow(Wait.run, 0, id=f"{workflow.info().workflow_id}-child")


@workflow.defn
class Crash:
    @workflow.run
    async def run(self, name: str) -> None:
        if name in broken:
            raise KeyError("customer")


@workflow.defn
class Count:
    @workflow.run
    async def run(self, left: int) -> str:
        if left:
            workflow.continue_as_new(left - 1)
        return "done"


@workflow.defn
class Flaky:
    @workflow.run
    async def run(self, failures: int) -> None:
        if workflow.info().attempt <= failures:
            raise ApplicationError("Not yet", type="Early")


@workflow.defn
class Everything:
    @workflow.run
    async def run(self, order: dict) -> dict:
        await workflow.execute_activity("echo", order, **ONCE)
        await workflow.execute_local_activity(charge, "local", **ONCE)
        await workflow.sleep(0.01)
        child = await workflow.start_child_workflow(Wait.run, 0, id=f"{workflow.info().workflow_id}-child")
        await child.signal(Wait.go)
        await child
        with suppress(ActivityError):
            await workflow.execute_activity(
                "absent", schedule_to_start_timeout=timedelta(seconds=0.01), task_queue="none", **ONCE
            )
        return order


WORKFLOWS = [Echo, Pay, Wait, Parent, Crash, Count, Flaky, Everything]
ACTIVITIES = [echo, charge]
