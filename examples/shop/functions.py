import asyncio
import random
from datetime import timedelta

import inngest

from shop.client import client
from shop.provider import provider

BILLING_PERIOD = timedelta(seconds=20)
MONTHS_IN_A_CONTRACT = 24


async def pretend(result: object, seconds: float = 0.08) -> object:
    """Stands in for a call to another service."""
    await asyncio.sleep(random.uniform(seconds / 2, seconds * 1.5))
    return result


@client.create_function(fn_id="sign-up", name="Sign up", trigger=inngest.TriggerEvent(event="user/signed-up"))
async def sign_up(ctx: inngest.Context) -> object:
    email = ctx.event.data.get("email")
    await ctx.step.run("send-confirmation", pretend, {"to": email})
    confirmation = await ctx.step.wait_for_event(
        "wait-for-confirmation",
        event="user/confirmed",
        if_exp="event.data.user_id == async.data.user_id",
        timeout=timedelta(minutes=2),
    )
    await ctx.step.run("send-welcome" if confirmation else "send-reminder", pretend, {"to": email})
    return {"confirmed": confirmation is not None}


@client.create_function(
    fn_id="process-payment", name="Process payment", trigger=inngest.TriggerEvent(event="order/placed"), retries=2
)
async def process_payment(ctx: inngest.Context) -> object:
    order = ctx.event.data
    cents = order.get("cents")
    if not isinstance(cents, int):
        raise inngest.NonRetriableError('The order has no "cents" to charge')
    await ctx.group.parallel(
        (
            lambda: ctx.step.run("check-fraud", pretend, {"risk": round(random.random() / 5, 2)}, 0.2),
            lambda: ctx.step.run("reserve-stock", pretend, {"reserved": order.get("items")}, 0.12),
        )
    )

    async def charge_card() -> dict[str, object]:
        return await provider.charge(cents, ordered_at=ctx.event.ts / 1000, is_retry=ctx.attempt > 0)

    charge = await ctx.step.run("charge-card", charge_card)
    await ctx.step.run("send-receipt", pretend, {"to": order.get("email")})
    return charge


@client.create_function(
    fn_id="bill-subscription",
    name="Bill subscription",
    trigger=inngest.TriggerEvent(event="subscription/started"),
    cancel=[inngest.Cancel(event="subscription/cancelled", if_exp="event.data.user_id == async.data.user_id")],
)
async def bill_subscription(ctx: inngest.Context) -> object:
    for month in range(1, MONTHS_IN_A_CONTRACT + 1):
        await ctx.step.run(f"bill-month-{month}", pretend, {"month": month, "cents": 900})
        await ctx.step.sleep(f"until-month-{month + 1}", BILLING_PERIOD)
    return {"months": MONTHS_IN_A_CONTRACT}


@client.create_function(
    fn_id="summarise-review", name="Summarise review", trigger=inngest.TriggerEvent(event="review/posted")
)
async def summarise_review(ctx: inngest.Context) -> object:
    words = str(ctx.event.data.get("text", "")).split()
    summary = " ".join(words[:6])
    # Shaped like a model provider's reply, with its count of tokens.
    reply = {
        "model": "example-small",
        "text": summary,
        "usage": {"input_tokens": 40 + 2 * len(words), "output_tokens": 2 * len(summary.split())},
    }
    await ctx.step.run("ask-model", pretend, reply, 0.7)
    return await ctx.step.run("save-summary", pretend, {"summary": summary})


@client.create_function(fn_id="daily-report", name="Daily report", trigger=inngest.TriggerCron(cron="0 6 * * *"))
async def daily_report(ctx: inngest.Context) -> object:
    return await pretend({"orders": random.randint(200, 400)})


FUNCTIONS = [sign_up, process_payment, bill_subscription, summarise_review, daily_report]
