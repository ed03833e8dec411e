"""A process that makes one call: it reads an `Errand` and writes an `Outcome`.

Being apart, it can be stopped however it hangs, its libraries' logs go nowhere, and their memory is given back.
"""

import logging
import signal
import sys
from ipaddress import ip_network
from typing import Any

import msgspec

from engine.addresses import AddressRule
from insights.alerts.sending import causes
from insights.alerts.sending.messages import Errand, Message, Outcome


def carry_out(errand: Errand) -> Outcome:
    try:
        return _deliver(errand.url, errand.message) if errand.message else _call_heartbeat(errand.url)
    except Exception as error:
        return Outcome(causes.of_error(error))


def _deliver(url: str, message: Message) -> Outcome:
    from insights.alerts.sending.services import BadUrl, notify

    log, witness = logging.getLogger("apprise"), causes.Witness()
    log.setLevel(logging.DEBUG)
    log.propagate, log.handlers = False, [witness]
    try:
        return Outcome() if notify(url, message) else Outcome(witness.cause, witness.reached_anyone)
    except BadUrl as error:
        return Outcome(str(error))


def _call_heartbeat(url: str) -> Outcome:
    import requests

    status = requests.get(url, timeout=10, allow_redirects=False, stream=True).status_code
    return Outcome("" if 200 <= status < 300 else causes.of_status(status))


def _guard_connections(rule: AddressRule) -> None:
    def check(event: str, arguments: tuple[Any, ...]) -> None:
        # By now any name has been resolved. The resolver itself does not come this way.
        if event == "socket.connect":
            rule.check(arguments[1][0])

    sys.addaudithook(check)


def main() -> None:
    errand = msgspec.json.decode(sys.stdin.buffer.read(), type=Errand)
    signal.alarm(errand.seconds)  # which ends it even if whoever started it is gone
    _guard_connections(AddressRule([ip_network(block) for block in errand.networks]))
    sys.stdout.buffer.write(msgspec.json.encode(carry_out(errand)))


if __name__ == "__main__":
    main()
