"""A payment provider that times out now and then, and sometimes has an outage."""

import asyncio
import random
import time
from dataclasses import dataclass


class ProviderUnavailable(Exception):
    pass


@dataclass
class Provider:
    outage_began_at: float = 0
    outage_ends_at: float = 0

    def begin_outage(self, seconds: float) -> None:
        self.outage_began_at = time.time()
        self.outage_ends_at = self.outage_began_at + seconds

    async def charge(self, cents: int, ordered_at: float, is_retry: bool) -> dict[str, object]:
        await asyncio.sleep(random.uniform(0.1, 0.25))
        # An outage spares older orders, so that a replay does not run into the next one.
        if self.outage_began_at <= ordered_at and time.time() < self.outage_ends_at:
            raise ProviderUnavailable("The payment provider answered 503 Service Unavailable")
        if not is_retry and random.random() < 0.15:
            raise TimeoutError("The payment provider did not answer in time")
        return {"charge_id": f"ch_{random.getrandbits(48):012x}", "cents": cents}


provider = Provider()
