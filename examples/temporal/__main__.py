"""Serves the subscription workflow, and signs up three customers."""

import argparse
import asyncio
from contextlib import suppress

from temporalio.client import Client
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.worker import Worker

from examples.temporal.subscription import TASK_QUEUE, Plan, Subscription, charge_card, send_email


async def serve(address: str, namespace: str, month_seconds: float) -> None:
    client = await Client.connect(address, namespace=namespace)
    for card in ("good", "flaky", "expired"):
        plan = Plan(f"{card}-card", card, trial_seconds=month_seconds / 2, month_seconds=month_seconds)
        await client.start_workflow(
            Subscription.run,
            plan,
            id=f"subscription-{plan.customer}",
            task_queue=TASK_QUEUE,
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
        )
    print(f"Serving the task queue {TASK_QUEUE}. Press Ctrl-C to stop.", flush=True)
    await Worker(client, task_queue=TASK_QUEUE, workflows=[Subscription], activities=[charge_card, send_email]).run()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--address", default="127.0.0.1:7233")
    parser.add_argument("--namespace", default="default")
    parser.add_argument("--month-seconds", type=float, default=30, help="how long a month lasts")
    with suppress(KeyboardInterrupt):
        asyncio.run(serve(**vars(parser.parse_args())))
