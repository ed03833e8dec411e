"""How the shop's services behaved: how long each request took, and which ones failed."""

import copy
import random
from collections.abc import Sequence
from datetime import datetime
from http import HTTPStatus
from typing import Any

from console.samples.timeline import Incident

Fault = HTTPStatus | Exception

_FAULT_SHARE, _RECURRING_SHARE, _DECLINED_SHARE = 0.008, 0.45, 0.012
_STRAGGLER_SHARE = 0.02
_FAULTS: dict[str, tuple[Fault, ...]] = {
    "carrier": (
        HTTPStatus.BAD_GATEWAY,
        HTTPStatus.GATEWAY_TIMEOUT,
        ConnectionResetError(104, "Connection reset by peer"),
    ),
    "database": (
        TimeoutError("No connection became free in the pool"),
        ConnectionError("The server closed the connection"),
    ),
    "fraud check": (HTTPStatus.INTERNAL_SERVER_ERROR, TimeoutError("The fraud check did not answer in time")),
    "mailer": (HTTPStatus.TOO_MANY_REQUESTS, OSError(-3, "Temporary failure in name resolution")),
    "model": (
        HTTPStatus.TOO_MANY_REQUESTS,
        HTTPStatus.INTERNAL_SERVER_ERROR,
        ValueError("The reply is not valid JSON"),
    ),
    "payment provider": (HTTPStatus.BAD_GATEWAY, ConnectionResetError(104, "Connection reset by peer")),
    "packing station": (HTTPStatus.SERVICE_UNAVAILABLE,),
    "printer": (HTTPStatus.CONFLICT, BrokenPipeError(32, "Broken pipe")),
    "scanner": (TimeoutError("The aisle is blocked"),),
    "robot fleet": (HTTPStatus.CONFLICT, TimeoutError("No robot took the task in time")),
}


class Network:
    """Answers at once, and counts the time that the answer would have taken."""

    def __init__(self, incidents: Sequence[Incident]) -> None:
        self._incidents: dict[str, list[Incident]] = {name: [] for name in _FAULTS}
        for incident in incidents:
            self._incidents[incident.service].append(incident)
        self._last_fault: Fault | None = None
        self.seconds = 0.0

    def begin_attempt(self, moment: datetime, is_retry: bool) -> None:
        self._moment, self._is_retry, self.seconds = moment, is_retry, 0.0

    async def request(self, service: Any) -> HTTPStatus:
        seconds, fault = self.answer(service)
        self.seconds += seconds
        if isinstance(fault, Exception):
            raise copy.copy(fault)  # raising the same one again would lengthen its traceback
        return fault or HTTPStatus.OK

    def answer(self, service: Any) -> tuple[float, Fault | None]:
        seconds = service.seconds * random.lognormvariate(-0.1, 0.35)
        if random.random() < _STRAGGLER_SHARE:
            seconds *= min(1.5 * random.paretovariate(1.6), 40)
        for incident in self._incidents[service.name]:
            if severity := incident.severity(self._moment):
                seconds *= 1 + (incident.slowdown - 1) * severity
                if random.random() < incident.fault_share:
                    self._last_fault = None
                    return seconds / 2, incident.fault
        self._last_fault = fault = self._everyday_fault(service.name)
        return seconds * 8 if isinstance(fault, TimeoutError) else seconds, fault

    def _everyday_fault(self, service: str) -> Fault | None:
        luck = random.random()
        if self._is_retry:
            return self._last_fault if luck < _RECURRING_SHARE else None
        if luck < _FAULT_SHARE:
            return random.choice(_FAULTS[service])
        return HTTPStatus.PAYMENT_REQUIRED if service == "payment provider" and luck > 1 - _DECLINED_SHARE else None
