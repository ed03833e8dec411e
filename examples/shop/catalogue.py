"""What customers buy, and what they say about it."""

import random

PRICES = {"kettle": 79, "teapot": 42, "mug": 12, "tray": 28, "strainer": 7, "caddy": 19}
REVIEWS = (
    "Arrived a day early and works just as described.",
    "The handle came loose after a week, but the replacement was quick.",
    "Good value, though the colour is darker than in the picture.",
    "Smaller than I expected. Fine for one, not for a family.",
    "My second order here, and packed as carefully as the first.",
)


def customer(user_id: int) -> dict[str, object]:
    return {"user_id": user_id, "email": f"customer{user_id}@example.com"}


def new_order(user_id: int) -> dict[str, object]:
    items = random.sample(list(PRICES), random.choice((1, 1, 2, 2, 3, 3, 4, 5)))
    total = sum(PRICES[item] for item in items)
    return {"order_id": f"ord_{random.getrandbits(48):012x}", **customer(user_id), "items": items, "total": total}


def new_listing(paragraphs: int) -> dict[str, object]:
    return {"listing_id": f"lst_{random.getrandbits(48):012x}", "paragraphs": paragraphs}


def new_review(user_id: int, order_id: object) -> dict[str, object]:
    return {"order_id": order_id, **customer(user_id), "text": random.choice(REVIEWS)}


def new_subscription(user_id: int) -> dict[str, object]:
    return {"subscription_id": f"sub_{random.getrandbits(48):012x}", **customer(user_id), "plan": "weekly"}
