"""Shares the namespaces out among the workers. Each is followed by one thread, apart from Celery's own."""

import logging
import threading
from contextlib import ExitStack

import psycopg
from django.db import connection

from db.errors import TRANSIENT_ERRORS
from db.listening import own_connection_target
from sources.temporal.models import Namespace

log = logging.getLogger(__name__)

_LOCKS = 0x5445_4D50
_SECONDS_BETWEEN_LOOKS = 1.0


def serve(stopped: threading.Event) -> None:
    """Runs until `stopped` is set."""
    while not stopped.is_set():
        try:
            if _live_namespaces():
                _follow_unclaimed(stopped)
        except (*TRANSIENT_ERRORS, psycopg.OperationalError):
            pass  # the worker's own connection reports an absent database
        except Exception:
            log.exception("The Temporal sync stopped, and will start again.")
        stopped.wait(_SECONDS_BETWEEN_LOOKS)


def _follow_unclaimed(stopped: threading.Event) -> None:
    """A lock lasts as long as its connection, so a worker that dies hands its namespaces over at once.

    Saving is safe without the lock, which only spares Temporal the same questions from every worker.
    """
    from sources.temporal.sync.follower import Follower

    followed: dict[int, threading.Event] = {}
    with psycopg.connect(own_connection_target(), autocommit=True) as locks, ExitStack() as on_exit:
        while not stopped.is_set() and (namespaces := _live_namespaces()):
            locks.execute("SELECT")  # or a lost connection, and so the lost locks, would go unnoticed
            for removed in followed.keys() - namespaces.keys():
                followed.pop(removed).set()
                locks.execute("SELECT pg_advisory_unlock(%s, %s)", [_LOCKS, removed])
            for key in namespaces.keys() - followed.keys():
                if locks.execute("SELECT pg_try_advisory_lock(%s, %s)", [_LOCKS, key]).fetchone() == (True,):
                    stop = followed[key] = threading.Event()
                    thread = threading.Thread(target=Follower(namespaces[key]).run, args=[stop], daemon=True)
                    thread.start()
                    on_exit.callback(thread.join, _SECONDS_BETWEEN_LOOKS)
                    on_exit.callback(stop.set)
            stopped.wait(_SECONDS_BETWEEN_LOOKS)


def _live_namespaces() -> dict[int, Namespace]:
    try:
        return Namespace.objects.live().in_bulk()
    finally:
        connection.close()
