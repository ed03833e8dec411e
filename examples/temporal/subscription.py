"""A subscription: a free trial, then a charge every month until the customer cancels."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ApplicationError

TASK_QUEUE = "subscriptions"
MONTHS_PER_RUN = 12  # then it continues as new, which keeps the history short


@dataclass(frozen=True)
class Plan:
    customer: str
    card: str = "good"  # "flaky" times out twice on every charge, and "expired" is declined
    price_cents: int = 900
    trial_seconds: float = 20
    month_seconds: float = 30
    months_paid: int = 0


@activity.defn
async def send_email(customer: str, subject: str) -> str:
    return f"Sent {subject!r} to {customer}"


@activity.defn
async def charge_card(plan: Plan) -> str:
    if plan.card == "expired":
        raise ApplicationError("The card has expired", type="CardDeclined", non_retryable=True)
    if plan.card == "flaky" and activity.info().attempt < 3:
        raise ApplicationError("The payment provider did not answer", type="ProviderTimeout")
    return f"receipt-{plan.customer}-{plan.months_paid + 1}"


@workflow.defn
class Subscription:
    @workflow.init
    def __init__(self, plan: Plan) -> None:
        self._plan, self._is_cancelled = plan, False

    @workflow.run
    async def run(self, plan: Plan) -> int:
        """Returns how many months were paid."""
        if not plan.months_paid:
            await self._email("Welcome to your free trial")
            await self._wait(plan.trial_seconds, "trial")
        while not self._is_cancelled:
            await workflow.execute_activity(
                charge_card,
                self._plan,
                start_to_close_timeout=timedelta(seconds=10),
                retry_policy=RetryPolicy(
                    initial_interval=timedelta(seconds=plan.month_seconds / 10), maximum_attempts=5
                ),
            )
            self._plan = replace(self._plan, months_paid=self._plan.months_paid + 1)
            await self._wait(plan.month_seconds, "month")
            if self._plan.months_paid % MONTHS_PER_RUN == 0 and not self._is_cancelled:
                workflow.continue_as_new(self._plan)
        await self._email("Your subscription has ended")
        return self._plan.months_paid

    @workflow.signal(description="End the subscription. Nothing more is charged.")
    def cancel(self) -> None:
        self._is_cancelled = True

    @workflow.query(description="Where the subscription stands")
    def state(self) -> dict[str, str | int]:
        status = "cancelled" if self._is_cancelled else "active" if self._plan.months_paid else "trial"
        return {"status": status, "months_paid": self._plan.months_paid}

    async def _wait(self, seconds: float, label: str) -> None:
        with suppress(asyncio.TimeoutError):
            await workflow.wait_condition(lambda: self._is_cancelled, timeout=seconds, timeout_summary=label)

    async def _email(self, subject: str) -> None:
        arguments = [self._plan.customer, subject]
        await workflow.execute_activity(send_email, args=arguments, start_to_close_timeout=timedelta(seconds=10))
