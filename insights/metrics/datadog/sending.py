"""Sends each finished minute, in order. A point goes once, and again only if something late has changed its value."""

import logging
from contextlib import suppress
from datetime import datetime, timedelta
from threading import Thread

from django.db import connection, transaction
from django.db.models.functions import Now
from django.utils import timezone

from db.errors import TRANSIENT_ERRORS, cause_of
from insights.metrics.datadog.client import NotSent, submit
from insights.metrics.datadog.points import changes, payloads, points_of, tag_value
from insights.metrics.figures import FigureReader
from insights.metrics.models import DatadogExport, SentMinute
from runs.rollups.backlog import backlog_in_minute
from runs.rollups.reading import fingerprints
from ui.periods import MINUTE, Window, ceil_to

_OLDEST = timedelta(minutes=58)  # Datadog takes an hour, by its own clock
_LEASE = timedelta(minutes=2)
_PAUSE_AFTER_ERROR = timedelta(seconds=30)

log = logging.getLogger(__name__)


class _Superseded(Exception):
    """The export was changed or removed, or its lease ran out and another worker has it."""


class Sender(Thread):
    """Has a thread to itself, so that a site that hangs holds up no task and no other environment."""

    def __init__(self, export: DatadogExport, until: datetime) -> None:
        super().__init__(daemon=True)
        self._export, self._until = export, until
        self._complaint = ""

    def run(self) -> None:
        try:
            with suppress(_Superseded):
                self._update()  # takes the lease, unless another worker already has
                self._try()
        except TRANSIENT_ERRORS as error:
            log.warning("Cannot send metrics to Datadog just now: %s", cause_of(error))
        finally:
            connection.close()

    def _try(self) -> None:
        try:
            self._send_minutes()
        except NotSent as error:
            if str(error) != self._export.error:
                log.warning("Metrics of %s were not sent to Datadog. %s", self._export.environment.name, error)
            self._update(lease=_PAUSE_AFTER_ERROR, error=str(error), tried_at=Now())
        else:
            self._update(lease=timedelta(0))

    def _send_minutes(self) -> None:
        export = self._export
        start = max(export.since, _oldest_minute())
        export.minutes.filter(start__lt=start).delete()
        # Taken before any figure is read, so that whatever comes in between is noticed next time.
        current = fingerprints(export.environment, start, self._until)
        sent = dict(export.minutes.values_list("start", "fingerprint"))
        reader = FigureReader(export.environment, tag_value)
        while (start := max(start, _oldest_minute())) < self._until:
            if export.next_minute < start:
                self._give_up_before(start)
            if sent.get(start) != (fingerprint := current.get(start, 0)):
                self._send_minute(reader, start, fingerprint)
            start += MINUTE

    def _send_minute(self, reader: FigureReader, start: datetime, fingerprint: int) -> None:
        export, end = self._export, start + MINUTE
        found = reader.read(Window(start, end, MINUTE, 1), backlog_in_minute(export.environment, start))
        minute = export.minutes.filter(start=start).first() or SentMinute(export=export, start=start)
        minute.fingerprint = None
        points = changes(minute.points, points_of(export.environment.name, found))
        for payload in payloads(export.prefix, start, points):
            connection.close()  # back to the pool, for as long as Datadog takes
            self._complaint = submit(export, payload.values()) or self._complaint
            minute.points |= {key: points[key] for key in payload}
            with transaction.atomic():
                self._update(sent_at=Now(), error=self._complaint, tried_at=Now())
                minute.save()
        minute.fingerprint = fingerprint
        with transaction.atomic():
            self._update(next_minute=max(export.next_minute, end))
            minute.save()

    def _give_up_before(self, start: datetime) -> None:
        export = self._export
        is_same_outage = export.lost_until == export.next_minute
        if not is_same_outage:
            log.warning("Metrics of %s from %s are too old for Datadog.", export.environment.name, export.next_minute)
        since = export.lost_since if is_same_outage else export.next_minute
        self._update(lost_since=since, lost_until=start, next_minute=start)

    @transaction.atomic
    def _update(self, lease: timedelta = _LEASE, **fields: object) -> None:
        """Only while the lease is as this sender last saw it."""
        export = self._export
        held = DatadogExport.objects.filter(id=export.id, leased_until=export.leased_until)
        if not held.update(leased_until=Now() + lease, **fields):
            raise _Superseded
        export.refresh_from_db(fields=["leased_until", *fields])


def _oldest_minute() -> datetime:
    return ceil_to(timezone.now() - _OLDEST, MINUTE)
