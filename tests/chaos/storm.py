"""Steady load on separate roles with two engines, and faults at random moments."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import pairwise

import httpx

from console.postgres import EmbeddedPostgres
from console.postgres.cluster import Cluster
from tests.chaos.faults import FAULTS, choose_faults
from tests.chaos.orders import make_orders
from tests.chaos.programs import PATIENCE_SECONDS, Stepwell
from tests.chaos.recovery import Strike, print_recovery
from tests.chaos.relay import Relay
from tests.chaos.trial import Trial

_TARGETS = {"web": 1, "engine": 2, "worker": 1, "database": 1, "app": 1}


class Stage:
    """What the faults act on."""

    def __init__(self, stack, directory):
        self.postgres = stack.enter_context(EmbeddedPostgres(directory / "database"))
        self.relay = stack.enter_context(Relay(self.postgres.url))

        def start(name, *roles):
            options = ("--database-url", self.relay.url, "--data-dir", directory / name)
            return Stepwell(stack, directory / f"{name}.log", *options, *(f"--role={role}" for role in roles))

        self.front = start("front", "web", "worker")
        self.free_engines, self.choosing = [start(f"engine-{number}", "engine") for number in (1, 2)], threading.Lock()
        url = self.front.wait_until_ready()
        self.http = stack.enter_context(httpx.Client(base_url=url, trust_env=False))
        self.trial = Trial(stack, directory, url, self.postgres.url)
        self.app, self.witness = self.trial.app, self.trial.witness
        for engine in self.free_engines:
            engine.wait_until_ready()
        self.is_over = threading.Event()

    def postmaster_pid(self):
        return Cluster(self.postgres.data_dir / "postgres").recorded_pid()


def run_storm(directory, events, faults, kinds, rate, seed):
    """Returns whether every check passed."""
    chance = random.Random(seed)
    orders, names = make_orders(events, chance), choose_faults(kinds, faults, chance)
    # Each fault has its own stretch of the load, so a slow machine runs longer but never out of load.
    moments = [int((place + 0.5 + chance.random()) * events / (faults + 1)) for place in range(faults)]
    with ExitStack() as stack:
        stage = Stage(stack, directory)
        pool = stack.enter_context(ThreadPoolExecutor(sum(_TARGETS.values())))
        stack.callback(stage.is_over.set)
        free = {target: threading.Semaphore(count) for target, count in _TARGETS.items()}
        began, struck = time.time(), []

        def strike(name, own_chance):
            target, fault = FAULTS[name]
            at = time.time()
            print(f"{at - began:7.1f} s  {name}", flush=True)
            try:
                fault(stage, own_chance)
            finally:
                free[target].release()
            return Strike(name, at, time.time())

        for (first, last), name in zip(pairwise([0, *moments, events]), [*names, None], strict=True):
            stage.trial.sender.send_steadily(orders[first:last], rate)
            if name:
                assert free[FAULTS[name][0]].acquire(timeout=2 * PATIENCE_SECONDS)
                struck.append(pool.submit(strike, name, random.Random(chance.random())))
        strikes = [future.result() for future in struck]
        evidence = stage.trial.conclude(orders)
        print(f"{time.time() - began:7.1f} s  the end")
        print_recovery(strikes, stage.trial.sender.receipts, evidence.runs, dict(stage.witness.leases))
        return stage.trial.judge(evidence)
