"""A payment provider that times out now and then, and sometimes has an outage."""

import random
import time
from dataclasses import dataclass

from shop.services import ServiceError, payments

TIMEOUT_SHARE = 0.06


@dataclass
class Provider:
    outage_began_at: float = 0
    outage_ends_at: float = 0

    def begin_outage(self, seconds: float) -> None:
        self.outage_began_at = time.time()
        self.outage_ends_at = self.outage_began_at + seconds

    async def charge(self, total: float, ordered_at: float, is_retry: bool) -> object:
        charge = await payments.call({"charge_id": f"ch_{random.getrandbits(48):012x}", "total": total})
        # An outage spares older orders, so that a replay does not run into the next one.
        if self.outage_began_at <= ordered_at and time.time() < self.outage_ends_at:
            raise ServiceError("The payment provider answered 503 Service Unavailable")
        if not is_retry and random.random() < TIMEOUT_SHARE:
            raise TimeoutError("The payment provider did not answer in time")
        return charge


provider = Provider()
