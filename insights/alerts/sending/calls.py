"""One call to a channel or a heartbeat URL, and the record of how it went."""

import os
import signal
import subprocess
import sys
from datetime import timedelta

import msgspec
from cryptography.fernet import InvalidToken
from django.conf import settings
from django.db import connection
from django.utils import timezone

from access.secrets import decrypt
from insights.alerts.models import Destination
from insights.alerts.sending import courier
from insights.alerts.sending.messages import Errand, Message, Outcome

_FIRST_PAUSE, _LONGEST_PAUSE = timedelta(seconds=10), timedelta(minutes=5)


def call(destination: Destination, message: Message | None) -> Outcome:
    try:
        url = decrypt(destination.encrypted_url)
    except InvalidToken:
        return Outcome("Its URL was saved under another secret key. Enter it again.")
    connection.close()  # the pool is small, and this may be a long wait
    # Unlike a gateway step's, this URL is an admin's, and mail relays are mostly private. Link-local addresses, where
    # clouds keep their credentials, stay closed.
    return run_courier(Errand(url, message, [*settings.PRIVATE_NETWORKS, *map(str, settings.GATEWAY_ALLOW)]))


def run_courier(errand: Errand) -> Outcome:
    variables = {name: value for name, value in os.environ.items() if not name.startswith("STEPWELL_")}
    try:
        ended = subprocess.run(
            [sys.executable, "-P", "-m", courier.__name__],
            input=msgspec.json.encode(errand),
            capture_output=True,
            env=variables | {"NETRC": os.devnull},  # or this account's saved logins would be sent along
        )
    except OSError as error:
        return Outcome(f"Stepwell could not start the process that sends: {error.strerror}.")
    if ended.returncode == -signal.SIGALRM:
        return Outcome(f"It had not finished answering after {errand.seconds} seconds.")
    if ended.returncode:
        return Outcome(f"The process that sends ended with status {ended.returncode}.")
    return msgspec.json.decode(ended.stdout, type=Outcome)


def record(destination: Destination, outcome: Outcome, pause: timedelta | None = None) -> None:
    """Without a `pause` before the next call, there is none after a success and a growing one after a failure."""
    now = timezone.now()
    failures = 0 if outcome.is_sent else destination.failures + 1
    if pause is None:
        pause = min(_FIRST_PAUSE * 2 ** min(failures - 1, 10), _LONGEST_PAUSE) if failures else timedelta()
    result = {"error": outcome.error, "failures": failures, "tried_at": now, "due_at": now + pause}
    # It says nothing of a URL that has been put in its place meanwhile.
    same = type(destination)._default_manager.filter(pk=destination.pk, encrypted_url=destination.encrypted_url)
    same.update(**result, **{"sent_at": now} if outcome.is_sent else {})
