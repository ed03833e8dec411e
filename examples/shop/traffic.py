"""Customers who sign up, buy, subscribe and write reviews, and a provider that goes down about once a minute."""

import asyncio
import itertools
import logging
import random

import inngest

from shop.client import client
from shop.provider import provider

# Long enough to use up a payment's retries when they are a second apart.
OUTAGE_SECONDS = 4.5
SECONDS_BETWEEN_CUSTOMERS = 2
CUSTOMERS_BETWEEN_OUTAGES = 30
REVIEWS = (
    "Arrived a day early and works just as described.",
    "The handle came loose after a week, but the replacement was quick.",
    "Good value, though the colour is darker than in the picture.",
)

log = logging.getLogger("shop")


async def send(name: str, **data: object) -> None:
    try:
        await client.send(inngest.Event(name=name, data=data))
    except Exception as error:
        log.warning("The shop could not send %s: %s", name, error)


async def visit(user_id: int) -> None:
    user = {"user_id": user_id, "email": f"customer{user_id}@example.com"}
    items = random.sample(["kettle", "teapot", "mug", "tray", "strainer"], random.randint(1, 3))
    await send("order/placed", order_id=f"ord_{user_id}", **user, items=items, cents=random.randint(5, 200) * 100)
    if user_id % 3 == 0:
        await send("review/posted", **user, text=random.choice(REVIEWS))
    if user_id % 2 == 0:
        await send("user/signed-up", **user)
        await asyncio.sleep(random.uniform(3, 25))
        if random.random() < 0.85:
            await send("user/confirmed", user_id=user_id)
    elif user_id % 5 == 0:
        await send("subscription/started", **user, plan="monthly")
        await asyncio.sleep(random.uniform(30, 150))
        await send("subscription/cancelled", user_id=user_id)


async def generate() -> None:
    first_user_id = random.randrange(10_000, 900_000, 10) + 5
    async with asyncio.TaskGroup() as visits:
        for number in itertools.count():
            if number % CUSTOMERS_BETWEEN_OUTAGES == 0:
                provider.begin_outage(OUTAGE_SECONDS)
                await asyncio.sleep(0.01)
            visits.create_task(visit(first_user_id + number))
            await asyncio.sleep(SECONDS_BETWEEN_CUSTOMERS if number > 3 else 0.3 * (number + 1))
