"""The faults. Each takes the stage and a random generator, and returns once what it struck is back."""

import signal
import time
from contextlib import contextmanager, suppress
from functools import partial

import httpx
import psutil

from tests.chaos.programs import PATIENCE_SECONDS
from tests.support.waiting import wait_for

_SECONDS_FROZEN = 17  # a lease lasts 15, and the other engine looks for expired ones every 2
_LONGEST_HANG_SECONDS = 20
_SECONDS_HIDING_COMMITS = 0.8


def kill_web(stage, _chance):
    _kill(stage.front, "web")
    _wait_for_web(stage)


def kill_worker(stage, _chance):
    _kill(stage.front, "worker")
    replaced_at = time.time()
    beaten = "SELECT bool_or(date_part('epoch', seen_at) > %s) FROM runs_heartbeat WHERE role = 'worker'"
    _wait(lambda: stage.witness.value(beaten, replaced_at))


def kill_engine(stage, _chance):
    with _busier_engine(stage) as engine:
        heir = _kill(engine, "engine")
        _wait(lambda: _connections(heir, stage.relay.port))


def freeze_engine(stage, chance):
    """It wakes with answers in hand, calls to make and perhaps a transaction open, all under leases that have gone."""
    with _busier_engine(stage) as engine:
        victim = engine.role("engine")
        victim.suspend()
        try:
            stage.is_over.wait(_SECONDS_FROZEN + chance.uniform(0, 3))
        finally:
            with suppress(psutil.NoSuchProcess):
                victim.resume()


def stop_postgres(how, stage, _chance):
    postmaster = psutil.Process(stage.postmaster_pid())
    postmaster.send_signal(how)
    _wait(stage.postgres.revive)
    _wait_for_web(stage)


def cut_database(stage, _chance):
    relay, before = stage.relay, stage.relay.commits_hidden
    relay.is_hiding_commits = True
    time.sleep(_SECONDS_HIDING_COMMITS)
    _wait(lambda: relay.commits_hidden > before)
    relay.is_hiding_commits = False
    relay.cut_all()
    _wait_for_web(stage)


def cut_app(stage, _chance):
    stage.app.drop_connections()


def hang_app(stage, chance):
    # Mostly short, but some outlast a lease, which must then be renewed.
    stage.app.hang(min(1 + chance.expovariate(1 / 4), _LONGEST_HANG_SECONDS))


def restart_app(stage, chance):
    stage.app.restart(seconds_down=chance.uniform(0.5, 2))


# Each with what it strikes. Faults overlap, but each waits for a target that no other has.
FAULTS = {
    "kill -9 web": ("web", kill_web),
    "kill -9 engine": ("engine", kill_engine),
    "kill -9 worker": ("worker", kill_worker),
    "frozen engine": ("engine", freeze_engine),
    "PostgreSQL restart": ("database", partial(stop_postgres, signal.SIGINT)),
    "PostgreSQL crash": ("database", partial(stop_postgres, signal.SIGQUIT)),  # an immediate stop, then recovery
    "database connections cut": ("database", cut_database),
    "app connections cut": ("app", cut_app),
    "app hangs": ("app", hang_app),
    "app restarts": ("app", restart_app),
}


def choose_faults(kinds, count, chance):
    """In rounds, each with every kind once."""
    rounds = (chance.sample(kinds, len(kinds)) for _ in range(0, count, len(kinds)))
    return [name for names in rounds for name in names][:count]


@contextmanager
def _busier_engine(stage):
    """Of those that no other fault has. One with no call in flight would have nothing to lose."""
    with stage.choosing:
        engine = max(stage.free_engines, key=lambda one: _connections(one.role("engine"), stage.app.port))
        stage.free_engines.remove(engine)
    try:
        yield engine
    finally:
        stage.free_engines.append(engine)


def _kill(stepwell, role):
    """Returns the process that takes its place."""
    victim = stepwell.role(role)
    victim.kill()
    _wait(lambda: stepwell.role(role) != victim)
    return stepwell.role(role)


def _connections(process, port):
    return sum(connection.raddr[1:] == (port,) for connection in process.net_connections())


def _wait_for_web(stage):
    def is_ready():
        with suppress(httpx.TransportError):
            return stage.http.get("/health/ready").status_code == 200

    _wait(is_ready)


def _wait(condition):
    wait_for(condition, PATIENCE_SECONDS)
