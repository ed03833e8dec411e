"""Customers who sign up, buy, subscribe and write reviews, and a provider that goes down now and then."""

import asyncio
import itertools
import logging
import random

import inngest

from shop.catalogue import customer, new_listing, new_order, new_review, new_subscription
from shop.clock import days
from shop.provider import provider
from shop.storefront import client

# Long enough to use up a payment's retries when they are a second apart.
OUTAGE_SECONDS = 8
CUSTOMERS_BETWEEN_OUTAGES = 28
LONGEST_SECONDS_BETWEEN_CUSTOMERS = 45

log = logging.getLogger("shop")


async def send(name: str, data: dict[str, object], after_days: float = 0) -> None:
    await asyncio.sleep(days(after_days).total_seconds())
    try:
        await client.send(inngest.Event(name=name, data=data))
    except Exception as error:
        log.warning("The shop could not send %s: %s", name, error)


async def buy(user_id: int) -> None:
    order = new_order(user_id)
    await send("order/placed", order)
    if user_id % 2 == 0:
        await send("review/posted", new_review(user_id, order["order_id"]))
    await send("parcel/collected", {"order_id": order["order_id"]}, after_days=random.uniform(0.7, 1.1))


async def sign_up(user_id: int) -> None:
    await send("user/signed-up", customer(user_id))
    if random.random() < 0.85:
        await send("user/confirmed", {"user_id": user_id}, after_days=random.uniform(0.2, 1.8))


async def subscribe(user_id: int) -> None:
    subscription = new_subscription(user_id)
    await send("subscription/started", subscription)
    if random.random() < 0.5:
        await send("subscription/cancelled", subscription, after_days=random.uniform(2, 20))


async def make_mistakes(user_id: int) -> None:
    """Once, at opening time."""
    subscription, listing = new_subscription(user_id), new_listing(paragraphs=2)
    await send("listing/submitted", listing)
    await send("subscription/started", subscription)
    await asyncio.sleep(0.4)
    await send("subscription/started", subscription)  # a double click, and no event id to catch it
    await send("listing/approved", {"listing_id": listing["listing_id"]})  # before anything waits for it
    for earlier in range(3):
        await send("ticket/opened", customer(user_id - earlier))


async def generate() -> None:
    first_user_id = random.randrange(10_000_000, 90_000_000, 2)
    async with asyncio.TaskGroup() as visits:
        visits.create_task(make_mistakes(first_user_id - 1))
        for number, visit in enumerate(itertools.cycle((buy, sign_up, subscribe, sign_up, buy, sign_up, buy))):
            if number % CUSTOMERS_BETWEEN_OUTAGES == 0:
                provider.begin_outage(OUTAGE_SECONDS)
                await asyncio.sleep(0.01)
            visits.create_task(visit(first_user_id + number))
            # A rush at opening time, which eases to a trickle.
            await asyncio.sleep(min(0.5 + number**2 / 2, LONGEST_SECONDS_BETWEEN_CUSTOMERS))
