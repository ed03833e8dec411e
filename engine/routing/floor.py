"""Where the inbox begins. Reading from there steps over the routed items that a backup or a long query keeps alive.

It is no cursor: commits arrive out of order, so it passes an id only when no running transaction could hold it.
"""

import time

from engine.sql import sql

_SECONDS_BETWEEN_LOOKS = 0.1


class Floor:
    def __init__(self) -> None:
        self.id = 0
        self._look_at = 0.0
        # The last id given at one look, and a transaction that is younger than all that had been given one by then.
        self._given = self._witness = 0

    def rise(self) -> None:
        if time.monotonic() < self._look_at:
            return
        self._look_at = time.monotonic() + _SECONDS_BETWEEN_LOOKS
        first, oldest_running, given, witness = sql.run("look_at_inbox", floor=self.id)[0]
        if oldest_running > self._witness:
            self.id = min(self._given, first or self._given)
            self._given, self._witness = given, witness
