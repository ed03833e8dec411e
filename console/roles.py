"""The entry point of each supervised process: `python -m console.roles ROLE [ARGUMENT...]`."""

import gc
import os
import resource
import runpy
import signal
import socket
import sys
import threading
import time
import warnings
from contextlib import suppress

from console.collector import calm_collector

_SECONDS_TO_OUTLIVE_SUPERVISOR = 10


def web(listener_fd: str) -> None:
    import uvicorn
    from django.urls import get_resolver

    from console.asgi import application

    get_resolver().check()  # loads every view now, and not during the first request
    gc.freeze()
    config = uvicorn.Config(
        application,
        loop="uvloop",
        http="httptools",
        ws="websockets-sansio",
        ws_ping_interval=15,
        ws_max_size=16_384,  # subscribers have nothing to say
        ws_per_message_deflate=False,  # it would compress each message once for every subscriber
        lifespan="off",
        access_log=False,  # an event key is part of its URL
        log_config=None,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=5,
    )
    uvicorn.Server(config).run([socket.socket(fileno=int(listener_fd))])


def engine() -> None:
    import django
    import uvloop

    django.setup()
    from engine.service import serve

    gc.freeze()
    uvloop.run(serve(float(os.environ["STEPWELL_STOP_TIMEOUT"])))


def worker() -> None:
    import django
    from celery import signals
    from celery.beat import EmbeddedService
    from celery.exceptions import CPendingDeprecationWarning, SecurityWarning

    os.environ["CELERY_SKIP_CHECKS"] = "1"
    django.setup()
    from console.celery import app, beat, schedule
    from sources.temporal.sync.service import serve as sync_temporal

    warnings.simplefilter("ignore", SecurityWarning)  # about root and pickle; messages here are JSON
    signals.setup_logging.connect(lambda **_: None, weak=False)  # keeps Django's logging

    @signals.worker_ready.connect(weak=False)
    def start_schedule(**_: object) -> None:
        # It comes at each reconnection, about a setting already chosen. Celery turns it on while it starts.
        warnings.simplefilter("ignore", CPendingDeprecationWarning)
        beat.delay()
        app.conf.beat_schedule = schedule()
        EmbeddedService(app, thread=True, scheduler_cls="celery.beat:Scheduler", max_interval=5).start()

    threading.Thread(target=sync_temporal, args=[threading.Event()], daemon=True).start()

    lone = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True}
    app.Worker(pool="threads", concurrency=4, quiet=True, **lone).start()


def shop(*arguments: str) -> None:
    from console.paths import EXAMPLES

    sys.path.insert(0, str(EXAMPLES))
    sys.argv = ["shop", *arguments]
    runpy.run_module("shop", run_name="__main__")


def _stop_with_supervisor() -> None:
    """Standard input is a pipe from the supervisor, which closes however that process ends."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_SECONDS_TO_OUTLIVE_SUPERVISOR)
    os._exit(1)


def main(role: str, *arguments: str) -> None:
    calm_collector()
    threading.Thread(target=_stop_with_supervisor, daemon=True).start()
    # Each call in flight holds a socket, and the usual soft limit is 256 or 1,024.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 10_240 if hard < 0 else min(hard, 10_240)), hard))
    {"web": web, "engine": engine, "worker": worker, "shop": shop}[role](*arguments)  # type: ignore[operator]


if __name__ == "__main__":
    main(*sys.argv[1:])
