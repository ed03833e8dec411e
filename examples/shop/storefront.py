"""The app that customers deal with."""

import random

import inngest

from shop.clock import days
from shop.provider import provider
from shop.services import database, fraud_check, mailer, model, payments

WEEKS_IN_A_SUBSCRIPTION = 4

client = inngest.Inngest(app_id="example-shop")


@client.create_function(fn_id="sign-up", name="Sign up", trigger=inngest.TriggerEvent(event="user/signed-up"))
async def sign_up(ctx: inngest.Context) -> object:
    user = ctx.event.data
    await ctx.step.run("create-account", database.call, {"user_id": user.get("user_id")})
    await ctx.step.run("send-confirmation", mailer.call, {"to": user.get("email")})
    confirmation = await ctx.step.wait_for_event(
        "wait-for-confirmation",
        event="user/confirmed",
        if_exp="event.data.user_id == async.data.user_id",
        timeout=days(2),
    )
    if confirmation:
        await ctx.step.run("activate-account", database.call, {"active": True})
    await ctx.step.run("send-welcome" if confirmation else "send-reminder", mailer.call, {"to": user.get("email")})
    return {"confirmed": confirmation is not None}


@client.create_function(
    fn_id="process-payment", name="Process payment", trigger=inngest.TriggerEvent(event="order/placed"), retries=2
)
async def process_payment(ctx: inngest.Context) -> object:
    order = ctx.event.data
    total = order.get("total")
    if not isinstance(total, int | float):
        raise inngest.NonRetriableError('The order has no "total" to charge')
    await ctx.group.parallel(
        (
            lambda: ctx.step.run("check-fraud", fraud_check.call, {"risk": round(random.random() / 5, 2)}),
            lambda: ctx.step.run("reserve-stock", database.call, {"reserved": order.get("items")}),
        )
    )

    async def charge_card() -> object:
        return await provider.charge(total, ordered_at=ctx.event.ts / 1000, is_retry=ctx.attempt > 0)

    charge = await ctx.step.run("charge-card", charge_card)
    await ctx.step.run("send-receipt", mailer.call, {"to": order.get("email")})
    await ctx.step.send_event("tell-warehouse", inngest.Event(name="order/paid", data=order))
    return charge


@client.create_function(
    fn_id="reward-big-order",
    name="Reward big order",
    trigger=inngest.TriggerEvent(event="order/paid", expression="event.data.total > 100"),
)
async def reward_big_order(ctx: inngest.Context) -> object:
    voucher = await ctx.step.run("create-voucher", database.call, {"code": f"THANKS-{random.getrandbits(24):06X}"})
    await ctx.step.sleep("until-later", days(0.25))
    await ctx.step.run("send-voucher", mailer.call, {"to": ctx.event.data.get("email")})
    return voucher


@client.create_function(
    fn_id="bill-subscription",
    name="Bill subscription",
    trigger=inngest.TriggerEvent(event="subscription/started"),
    cancel=[
        inngest.Cancel(
            event="subscription/cancelled", if_exp="event.data.subscription_id == async.data.subscription_id"
        )
    ],
)
async def bill_subscription(ctx: inngest.Context) -> object:
    for week in range(1, WEEKS_IN_A_SUBSCRIPTION + 1):
        if week > 1:
            await ctx.step.sleep("until-next-week", days(7))
        await ctx.step.run("bill-week", payments.call, {"week": week, "total": 9})
        await ctx.step.run("send-invoice", mailer.call, {"to": ctx.event.data.get("email")})
    return {"weeks": WEEKS_IN_A_SUBSCRIPTION}


@client.create_function(
    fn_id="summarise-review", name="Summarise review", trigger=inngest.TriggerEvent(event="review/posted"), retries=1
)
async def summarise_review(ctx: inngest.Context) -> object:
    words = str(ctx.event.data.get("text", "")).split()
    summary = " ".join(words[:6])
    # Shaped like a model provider's reply, with its count of tokens.
    reply = {
        "model": "example-large" if len(words) > 11 else "example-small",
        "text": summary,
        "usage": {"input_tokens": 40 + 2 * len(words), "output_tokens": 2 * len(summary.split())},
    }
    await ctx.step.run("find-order", database.call, {"order_id": ctx.event.data.get("order_id")})
    await ctx.step.run("ask-model", model.call, reply)
    return await ctx.step.run("save-summary", database.call, {"summary": summary})


@client.create_function(fn_id="daily-report", name="Daily report", trigger=inngest.TriggerCron(cron="0 6 * * *"))
async def daily_report(ctx: inngest.Context) -> object:
    return await database.call({"orders": random.randint(200, 400)})


FUNCTIONS = [sign_up, process_payment, reward_big_order, bill_subscription, summarise_review, daily_report]
