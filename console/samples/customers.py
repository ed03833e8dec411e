"""What customers do: each visit sends one event, and settles how they will answer the runs that it starts."""

import math
import random
from collections import deque
from datetime import datetime, timedelta

from console.samples.example import shop_module
from console.samples.stage import Data, Reply, Stage
from console.samples.timeline import DAY, HOUR

_MOST_RUNS_OF_A_VISIT = 4  # an order: payment, reward, fulfilment and shipping
_MISSPELT = {"order/placed": "order/plased", "user/signed-up": "user/signedup"}
_MISSPELT_SHARE, _DUPLICATE_SHARE = 0.002, 0.006


class Customers:
    def __init__(self, stage: Stage, first_id: int, regulars: int) -> None:
        """The regulars signed up before the history begins."""
        self._stage, self._catalogue = stage, shop_module("catalogue")
        self._first_id, self._count = first_id, regulars
        self._unreviewed: deque[Data] = deque(maxlen=2_000)

    def visit(self, moment: datetime, most_runs: int) -> None:
        luck = random.random()
        if luck < 0.22 or most_runs < _MOST_RUNS_OF_A_VISIT:
            self._sign_up(moment)
        elif luck < 0.255:
            self._subscribe(moment)
        elif luck < 0.37 and self._unreviewed:
            order = self._unreviewed.popleft()
            self._send("review/posted", self._catalogue.new_review(order["user_id"], order["order_id"]), moment, {})
        else:
            self._buy(moment)

    def _sign_up(self, moment: datetime) -> None:
        user_id = self._first_id + self._count
        self._count += 1
        replies = {}
        if random.random() < 0.9:
            replies["user/confirmed"] = Reply(_around(0.2 * HOUR, spread=2.2), {"user_id": user_id})
        self._send("user/signed-up", self._catalogue.customer(user_id), moment, replies)

    def _subscribe(self, moment: datetime) -> None:
        subscription, replies = self._catalogue.new_subscription(self._someone()), {}
        if random.random() < 0.4:
            replies["subscription/cancelled"] = Reply(random.uniform(0.02, 20) * DAY, subscription)
        self._send("subscription/started", subscription, moment, replies)

    def _buy(self, moment: datetime) -> None:
        order, replies = self._catalogue.new_order(self._someone()), {}
        if (luck := random.random()) < 0.03:
            cancelled = {name: order[name] for name in ("order_id", "user_id", "email")}
            replies["order/cancelled"] = Reply(_around(0.1 * HOUR, spread=1), cancelled)
        elif luck < 0.985:
            replies["parcel/collected"] = Reply(_around(1.5 * HOUR, spread=0.8), {"order_id": order["order_id"]})
            self._unreviewed.append(order)
        self._send("order/placed", order, moment, replies, order["order_id"])

    def _someone(self) -> int:
        """Most orders come from the newest customers and from a loyal few."""
        place = int(self._count * random.random() ** 1.6)
        return self._first_id + (place if random.random() < 0.4 else self._count - 1 - place)

    def _send(
        self, name: str, data: Data, moment: datetime, replies: dict[str, Reply], external_id: str | None = None
    ) -> None:
        luck = random.random()
        is_repeated = external_id and luck > 1 - _DUPLICATE_SHARE
        self._stage.expect(replies)
        self._stage.send(
            _MISSPELT.get(name, name) if luck < _MISSPELT_SHARE else name,
            data,
            moment,
            external_id,
            again_after=timedelta(seconds=random.uniform(0.3, 20)) if is_repeated else None,
        )


def _around(median: timedelta, spread: float) -> timedelta:
    return timedelta(seconds=5) + median * math.exp(random.gauss(0, spread))
