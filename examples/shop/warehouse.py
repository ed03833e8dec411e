"""The app that picks, packs and ships what has been paid for."""

import random
from functools import partial

import inngest

from shop.clock import days
from shop.services import carrier, database, mailer, packer, printer, robots, scanner

SAME_ORDER = "event.data.order_id == async.data.order_id"

client = inngest.Inngest(app_id="example-warehouse")


@client.create_function(
    fn_id="ship-parcel",
    name="Ship parcel",
    trigger=inngest.TriggerEvent(event="parcel/packed"),
    concurrency=[inngest.Concurrency(limit=3)],  # all that the carrier allows
    retries=3,
)
async def ship_parcel(ctx: inngest.Context) -> object:
    await ctx.step.run("load-address", database.call, {"order_id": ctx.event.data.get("order_id")})
    await ctx.step.run("get-rates", carrier.call, {"standard": 3.9, "express": 8.5})
    label = await ctx.step.run("buy-label", carrier.call, {"tracking": f"TRK{random.randrange(10**10):010}"})
    await ctx.step.run("print-label", printer.call, label)
    return label


@client.create_function(
    fn_id="fulfil-order",
    name="Fulfil order",
    trigger=inngest.TriggerEvent(event="order/paid"),
    cancel=[inngest.Cancel(event="order/cancelled", if_exp=SAME_ORDER)],
)
async def fulfil_order(ctx: inngest.Context) -> object:
    order = ctx.event.data
    items = order.get("items", [])
    await ctx.group.parallel(
        tuple(partial(ctx.step.run, f"pick-{item}", robots.call, {"item": item}) for item in items)
    )
    await ctx.step.run("pack", packer.call, {"grams": 350 * len(items)})
    label = await ctx.step.invoke("ship", function=ship_parcel, data={"order_id": order.get("order_id")})
    collection = await ctx.step.wait_for_event(
        "wait-for-collection", event="parcel/collected", if_exp=SAME_ORDER, timeout=days(1)
    )
    if collection:
        await ctx.step.run("send-tracking", mailer.call, {"to": order.get("email"), **label})
    else:
        await ctx.step.run("chase-carrier", carrier.call, label)
    return {"collected": collection is not None, **label}


@client.create_function(
    fn_id="count-stock", name="Count stock", trigger=inngest.TriggerCron(cron="TZ=Europe/Berlin */15 6-21 * * *")
)
async def count_stock(ctx: inngest.Context) -> object:
    counts = await ctx.group.parallel(
        tuple(partial(ctx.step.run, f"count-aisle-{aisle}", scanner.call, random.randint(200, 900)) for aisle in "abc")
    )
    return await ctx.step.run("publish-stock", database.call, {"items": sum(counts)})


FUNCTIONS = [ship_parcel, fulfil_order, count_stock]
