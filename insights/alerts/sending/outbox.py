"""Sends what is due. Each destination gets a thread of its own, under a lease, so that none waits for another."""

import logging
import threading
from collections.abc import Callable
from contextlib import closing
from datetime import timedelta
from typing import TypeVar

import msgspec
from django.db import connection, transaction
from django.db.models import Exists, F, OuterRef, QuerySet
from django.utils import timezone

from access.models import Environment
from db.errors import TRANSIENT_ERRORS, cause_of
from insights.alerts.models import Channel, Delivery, Destination, OutboundHeartbeat
from insights.alerts.sending.calls import call, record
from insights.alerts.sending.messages import MOST_SECONDS, Message

GIVE_UP_AFTER = timedelta(days=1)
_LEASE = timedelta(seconds=2 * MOST_SECONDS)
_HEARTBEAT_PAUSE = timedelta(seconds=50)  # and then up to ten more, until the next evaluation

_Destination = TypeVar("_Destination", bound=Destination)

log = logging.getLogger(__name__)


def send_due() -> list[threading.Thread]:
    waiting = Delivery.objects.filter(state=Delivery.State.WAITING).values("channel")
    return _start(Channel.objects.filter(id__in=waiting), _send_next)


def send_heartbeat(environment: Environment) -> list[threading.Thread]:
    def beat(heartbeat: OutboundHeartbeat) -> bool:
        record(heartbeat, call(heartbeat, None), _HEARTBEAT_PAUSE)
        return False

    return _start(OutboundHeartbeat.objects.filter(environment=environment), beat)


def _start(destinations: QuerySet[_Destination], work: Callable[[_Destination], bool]) -> list[threading.Thread]:
    threads = [
        threading.Thread(target=_serve, args=(destinations.model._default_manager.filter(pk=key), work), daemon=True)
        for key in _free(destinations).values_list("pk", flat=True)
    ]
    for thread in threads:
        thread.start()
    return threads


def _free(destinations: QuerySet[_Destination]) -> QuerySet[_Destination]:
    now = timezone.now()
    return destinations.filter(due_at__lte=now, busy_until__lte=now)


def _serve(one: QuerySet[_Destination], work: Callable[[_Destination], bool]) -> None:
    """For as long as `work` says that there may be more."""
    with closing(connection):
        try:
            has_more = True
            while has_more and _free(one).update(busy_until=(lease := timezone.now() + _LEASE)):
                has_more = any(work(destination) for destination in one.all())
                one.filter(busy_until=lease).update(busy_until=timezone.now())
        except TRANSIENT_ERRORS as error:
            log.warning("Cannot send alerts just now: %s", cause_of(error))


def _send_next(channel: Channel) -> bool:
    waiting = channel.deliveries.filter(state=Delivery.State.WAITING)
    delivery = waiting.first()
    if delivery is None:
        return False
    outcome = call(channel, msgspec.convert(delivery.message, Message))
    now = timezone.now()
    with transaction.atomic():
        record(channel, outcome)
        state = Delivery.State.SENT if outcome.is_sent else Delivery.State.WAITING
        waiting.filter(id=delivery.id).update(
            state=state, attempts=F("attempts") + 1, tried_at=now, error=outcome.error
        )
        if not outcome.is_sent:
            _abandon_old(waiting, outcome.error)
    if outcome.error and outcome.error != channel.error:
        log.warning("Cannot send to the alert channel %r: %s", channel.name, outcome.error)
    return outcome.is_sent


def _abandon_old(waiting: QuerySet[Delivery], error: str) -> None:
    """Old news of alerts that are over. One that still fires is news, and so is the end of one that was heard."""
    heard = Delivery.objects.filter(channel=OuterRef("channel"), alert=OuterRef("alert"), state=Delivery.State.SENT)
    over = waiting.filter(alert__resolved_at__lt=timezone.now() - GIVE_UP_AFTER).exclude(Exists(heard))
    over.update(state=Delivery.State.ABANDONED, error=error)
