"""What each supervised process does."""

import asyncio
import gc
import logging
import os
import resource
import runpy
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module

from setproctitle import setproctitle

from console import logs
from console.collector import calm_collector
from console.supervision import pulses
from console.supervision.pulses import Pulse, Pulses

_SECONDS_TO_OUTLIVE_SUPERVISOR = 10

log = logging.getLogger(__name__)


@dataclass
class Role:
    name: str
    listener: socket.socket | None = None
    environment: dict[str, str] = field(default_factory=dict)


def web(role: Role, pulse: Pulse) -> None:
    import uvicorn
    import uvloop
    from django.urls import get_resolver

    from console.asgi import application, web_probes

    async def beat() -> None:
        pulse.beats += 1
        pulse.is_ready = True

    get_resolver().check()  # loads every view now, and not during the first request
    gc.freeze()
    config = uvicorn.Config(
        application,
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
        timeout_keep_alive=75,  # longer than a load balancer's, which would otherwise reuse a closing connection
        timeout_graceful_shutdown=5,
        callback_notify=beat,
        timeout_notify=0,
    )

    async def serve(listener: socket.socket) -> None:
        connected = asyncio.create_task(web_probes.stay_connected())
        await uvicorn.Server(config).serve([listener])
        connected.cancel()

    assert role.listener
    uvloop.run(serve(role.listener))


def engine(_role: Role, pulse: Pulse) -> None:
    import uvloop

    from engine.role.service import serve

    def beat(is_ready: bool) -> None:
        pulse.beats += 1
        pulse.is_ready = is_ready

    gc.freeze()
    sys.setswitchinterval(0.0005)  # or a round would wait 5 ms for the interpreter after each of its statements
    uvloop.run(serve(float(os.environ["STEPWELL_STOP_TIMEOUT"]), beat))


def worker(_role: Role, pulse: Pulse) -> None:
    from console.supervision.worker import work

    _beat_in_a_thread(pulse)
    work(pulse)


def shop(role: Role, pulse: Pulse) -> None:
    from console.paths import EXAMPLES

    assert role.listener
    _beat_in_a_thread(pulse)
    pulse.is_ready = True
    sys.path.insert(0, str(EXAMPLES))
    sys.argv = ["shop", "--fd", str(role.listener.detach())]
    runpy.run_module("shop", run_name="__main__")


def import_shared() -> None:
    """What several roles need and Django does not load, so that they can inherit it."""
    for module in ("aiohttp", "numpy", "uvloop"):
        import_module(module)


def run_role(role: Role, shared: Pulses, foreign_sockets: list[socket.socket]) -> None:
    """The whole life of a process that the supervisor has started."""
    _leave_supervisor(foreign_sockets)
    _name_process(role.name)
    _allow_many_sockets()
    calm_collector()
    logs.start_logging()
    os.environ.update(role.environment)
    pulses.local = shared
    try:
        import django
        from django.apps import apps

        if not apps.ready:
            django.setup()
        {"web": web, "engine": engine, "worker": worker, "shop": shop}[role.name](role, shared.of[role.name])
    except Exception:
        log.exception("The %s process has failed", role.name)
        os._exit(1)


def _leave_supervisor(foreign_sockets: list[socket.socket]) -> None:
    os.setpgid(0, 0)  # Ctrl-C reaches only the supervisor, which stops the roles in order
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    for listener in foreign_sockets:
        listener.close()
    os.chdir("/")  # Celery imports from the working directory, where the user may have an `events.py`
    with open(os.devnull, "w") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), sys.stdout.fileno())  # logs go to standard error; this would be only Celery's banners
    threading.Thread(target=_stop_with_supervisor, args=[os.getppid()], daemon=True).start()


def _stop_with_supervisor(supervisor: int) -> None:
    while os.getppid() == supervisor:
        time.sleep(0.2)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_SECONDS_TO_OUTLIVE_SUPERVISOR)
    os._exit(1)


def _name_process(role: str) -> None:
    """For `ps`, and for `pg_stat_activity`, where `stepwell doctor` counts the processes."""
    sys.argv = ["stepwell", role]  # the supervisor's may hold a password
    setproctitle(" ".join(sys.argv))
    os.environ["NOSETPS"] = "1"  # or Celery would put its own title in place of this
    os.environ["PGAPPNAME"] = f"stepwell {role} {os.getpid()}@{socket.gethostname()}"


def _allow_many_sockets() -> None:
    """Each call in flight holds one, and the usual soft limit is 256 or 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 10_240) if hard < 0 else hard, hard))


def _beat_in_a_thread(pulse: Pulse) -> None:
    def beat() -> None:
        while True:
            pulse.beats += 1
            time.sleep(1)

    threading.Thread(target=beat, daemon=True).start()
