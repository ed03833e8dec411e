"""What the load is made of, and how each kind of run must end."""

from typing import NamedTuple

EVENT_KEY = "chaos"
SLOTS_PER_ACCOUNT = 2
_ORDERS_PER_ACCOUNT, _ACCOUNTS = 100, 20


class Kind(NamedTuple):
    weight: int
    steps: str  # the names of the steps that execute code, a letter each
    echoes: bool = False  # its result has the order's number, by way of a wait or an invocation
    status: str = "completed"


# By the name of the function, which is also that of its event.
KINDS = {
    "quick": Kind(40, "a"),
    "chain": Kind(10, "abc"),
    "slow": Kind(10, "a"),
    "flaky": Kind(6, "a"),
    "declined": Kind(4, "a", status="failed"),
    "limited": Kind(14, "ab"),
    "nap": Kind(4, "ab"),
    "approval": Kind(4, "a", echoes=True),
    "parent": Kind(4, "a", echoes=True),
    "fan": Kind(4, "abc"),
    "child": Kind(0, "a", echoes=True),  # only a parent starts one
}


class Order(NamedTuple):
    number: int
    kind: str

    def as_event(self):
        data = {"n": self.number, "account": account_of(self.number)}
        return {"name": self.kind, "id": f"order-{self.number}", "data": data}


def account_of(number):
    """Neighbours share one, so that its limit is reached at any rate."""
    return number // _ORDERS_PER_ACCOUNT % _ACCOUNTS


def make_orders(count, chance):
    kinds = chance.choices(list(KINDS), [kind.weight for kind in KINDS.values()], k=count)
    return [Order(*pair) for pair in enumerate(kinds)]
