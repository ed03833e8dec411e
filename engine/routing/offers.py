"""An event that has matched a function, with the keys by which flow control will judge it."""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import NamedTuple, Self

from engine.catalog import EngineFunction
from engine.digests import digest
from engine.expressions import holds
from engine.flow.keys import BadKey, key_of, singleton_name
from engine.flow.rates import ONCE_A_DAY, Rate
from events.store import StoredEvent
from ui.formats import format_duration


class Allowance(NamedTuple):
    """A bucket from which the event needs a token, and its outcome if there is none."""

    digest: str
    rate: Rate
    kind: str
    detail: str


@dataclass
class Offer:
    event: StoredEvent
    function: EngineFunction
    callers: list[str]  # the steps that wait for its run
    batch: str | None = None
    debounce: str | None = None
    singleton: str | None = None
    allowances: list[Allowance] = field(default_factory=list)
    bad_key: BadKey | None = None

    @classmethod
    def of(cls, event: StoredEvent, function: EngineFunction, callers: list[str]) -> Self:
        offer = cls(event, function, callers)
        try:
            offer._work_out_keys()
        except BadKey as bad_key:
            offer.bad_key, offer.batch, offer.debounce = bad_key, None, None
        return offer

    def _work_out_keys(self) -> None:
        event, flow, owner = self.event, self.function.flow, self.function.id
        # A batch or a debounce takes an event whatever its id.
        if flow.batch and (not flow.batch.condition or holds(flow.batch.condition, event.value)):
            self.batch = digest("batch", owner, key_of("batch", flow.batch.key, event))
            return
        if flow.debounce:
            self.debounce = digest("debounce", owner, key_of("debounce", flow.debounce.key, event))
        elif event.external_id:
            detail = "An event with the same id started this function less than 24 hours before."
            self.allowances.append(Allowance(digest("id", owner, event.external_id), ONCE_A_DAY, "duplicate", detail))
        if flow.idempotency:
            if (key := key_of("idempotency", flow.idempotency, event)) is not None:
                detail = "An event with the same idempotency key got through less than 24 hours before."
                self.allowances.append(Allowance(digest("idempotency", owner, key), ONCE_A_DAY, "duplicate", detail))
        elif (limit := flow.rate_limit) and (key := key_of("rate limit", limit.key, event)) is not None:
            rate = Rate.of(limit.limit, limit.period, limit.limit // 10 + 1)
            detail = (
                f"The rate limit is {limit.limit:,} in {format_duration(limit.period / timedelta(milliseconds=1))}."
            )
            self.allowances.append(Allowance(digest("rate", owner, key), rate, "rate_limited", detail))
        self.singleton = singleton_name(owner, flow, event)
