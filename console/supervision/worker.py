"""The worker role: Celery with four threads, its schedule, and Temporal's sync."""

import gc
import logging
import os
import threading
import warnings
from contextlib import suppress
from typing import Any

from celery import bootsteps, signals
from celery.beat import EmbeddedService, Scheduler, SchedulingError
from celery.exceptions import CPendingDeprecationWarning, SecurityWarning
from django.db import connection

from console.celery import app, beat, schedule
from console.supervision.pulses import Pulse
from db.errors import TRANSIENT_ERRORS, cause_of
from sources.temporal.sync.service import serve as sync_temporal

THREADS = 4

log = logging.getLogger(__name__)


def work(pulse: Pulse) -> None:
    """Runs until SIGTERM, and then until the tasks in hand have ended. It is ready while it hears from the broker."""

    class Consuming(bootsteps.StartStopStep):
        requires = ("celery.worker.consumer.tasks:Tasks",)

        def start(self, _consumer: object) -> None:
            with suppress(*TRANSIENT_ERRORS):
                beat()  # now, so that /health need not wait for the schedule
            connection.close()
            pulse.is_ready = True

        def stop(self, _consumer: object) -> None:
            pulse.is_ready = False

    class Schedule(Scheduler):
        def apply_entry(self, entry: Any, producer: Any = None) -> None:
            if pulse.is_ready:  # or each task would report the absent broker, with its traceback
                try:
                    self.apply_async(entry, producer=producer, advance=False)
                except SchedulingError as error:
                    log.warning("%s", cause_of(error))

    @signals.worker_ready.connect(weak=False)
    def start_schedule(**_: object) -> None:
        # It comes at each reconnection, about a setting already chosen. Celery turns it on while it starts.
        warnings.simplefilter("ignore", CPendingDeprecationWarning)
        app.conf.beat_schedule = schedule()
        EmbeddedService(app, thread=True, scheduler_cls=Schedule).start()
        gc.freeze()

    os.environ["CELERY_SKIP_CHECKS"] = "1"
    warnings.simplefilter("ignore", SecurityWarning)  # about root and pickle; messages here are JSON
    signals.setup_logging.connect(lambda **_: None, weak=False)  # keeps Django's logging
    app.steps["consumer"].add(Consuming)
    threading.Thread(target=sync_temporal, args=[threading.Event()], daemon=True).start()

    lone = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True}
    app.Worker(pool="threads", concurrency=THREADS, quiet=True, **lone).start()
