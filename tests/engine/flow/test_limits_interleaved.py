"""The limits hold, and every run ends, whatever the order in which engines, apps and people act."""

import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from django.db import connection
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.flow.rates import Rate
from engine.models import Gate, Job, Lane, Name
from runs.actions.many import cancel_runs
from runs.models import Run
from tests.support.engine import Engine, data_of, errored, function, planned, ran, sent, sleep

SHARED = {"limit": 3, "key": "event.data.region", "scope": "env"}
FUNCTIONS = [
    function("a", on="a", retries=20, concurrency=[{"limit": 2, "key": "event.data.user"}, SHARED]),
    function("b", on="b", retries=20, concurrency=[{"limit": 2}, SHARED], priority={"run": "event.data.user"}),
    function("c", on="c", retries=20, concurrency=1, throttle={"limit": 1, "period": "5ms", "key": "event.data.user"}),
    function("d", on="d", retries=20, concurrency={"limit": 1}, singleton={"mode": "cancel", "key": "event.data.user"}),
]


def slots_of(call):
    """Each limit that this call counts against, with its size."""
    data, name = data_of(call), call.function.slug[-1]
    region = (("region", data["region"]), 3)
    return {"a": [(("user", data["user"]), 2), region], "b": [("b", 2), region]}.get(name, [(name, 1)])


class Apps:
    """Counts the calls in flight, as the apps would see them."""

    def __init__(self):
        self.lock, self.in_flight, self.peaks = threading.Lock(), Counter(), Counter()

    def begin(self, call):
        with self.lock:
            for key, limit in slots_of(call):
                self.in_flight[key] += 1
                self.peaks[key] = max(self.peaks[key], self.in_flight[key])
                assert self.in_flight[key] <= limit, key

    def end(self, call):
        with self.lock:
            self.in_flight.subtract(key for key, _ in slots_of(call))

    def reply(self, call, chance):
        saved = sent(call)["steps"]
        if step := call.step_key or ("first" if "first" not in saved else None):
            return [errored(step) if chance.random() < 0.15 else ran(step)], 206
        unsaved = [item for item in (*map(planned, "vwxyz"), sleep("nap", "1ms")) if item["id"] not in saved]
        return (unsaved, 206) if unsaved else ("done", 200)


class Worker:
    """One engine. Each turn does one thing, chosen at random."""

    def __init__(self, environment, apps, chance, events):
        self.engine, self.apps, self.chance, self.events, self.calls = Engine(environment), apps, chance, events, []

    def turn(self):
        engine, chance, roll = self.engine, self.chance, self.chance.random()
        if roll < 0.3 and self.events:
            for _ in range(count := min(self.events, chance.randint(1, 12))):
                engine.send(chance.choice("aabbcd"), {"user": chance.randrange(4), "region": chance.randrange(2)})
            self.events -= count
        elif roll < 0.4:
            engine.passes.route()
        elif roll < 0.43:
            if ids := list(Run.objects.open().order_by("queued_at").values_list("id", flat=True)):
                cancel_runs(Run.objects.filter(id=chance.choice(ids)), "At random.")
        else:
            self._round()

    def _round(self):
        engine, chance, answers = self.engine, self.chance, []
        for call in [call for call in self.calls if chance.random() < 0.7]:
            self.calls.remove(call)
            self.apps.end(call)
            if chance.random() < 0.04:
                engine.rounds.extend_leases([call], timedelta(0))
            else:
                answers.append(engine.answered(call, *self.apps.reply(call, chance)))
        for call in engine.rounds.play(answers, chance.randint(1, 8), chance.random() < 0.5).calls:
            self.apps.begin(call)
            self.calls.append(call)


def is_over(workers):
    if any(worker.events or worker.calls for worker in workers):
        return False
    workers[0].engine.route()
    return not (Job.objects.exists() or Run.objects.open().exists())


def check_the_end(engine, apps, events):
    assert Run.objects.count() == events
    assert not Run.objects.exclude(status__in=("completed", "cancelled")).exists()
    assert Run.objects.filter(status="completed").count() > events / 3
    assert max(apps.peaks[("region", region)] for region in range(2)) == 3  # the limits were reached, not just kept
    engine.pass_time(seconds=1)
    engine.claim()
    assert (Gate.objects.count(), Lane.objects.count(), Name.objects.count()) == (0, 0, 0)


@pytest.mark.parametrize("seed", range(3))
def test_engines_that_take_turns_at_random(engine, seed):
    engine.register(*FUNCTIONS)
    apps, chance = Apps(), random.Random(seed)
    workers = [Worker(engine.environment, apps, chance, 20) for _ in range(3)]
    for _ in range(20_000):
        if is_over(workers):
            break
        chance.choice(workers).turn()
        held = Counter(slot for slots in Job.objects.filter(holds_slots=True).values_list("slots") for slot in slots[0])
        assert held == dict(Gate.objects.exclude(used=0).values_list("key", "used"))
    check_the_end(engine, apps, 60)


def test_engines_that_run_at_once(engine):
    engine.register(*FUNCTIONS)
    apps, deadline, stop = Apps(), time.monotonic() + 120, threading.Event()
    workers = [Worker(engine.environment, apps, random.Random(seed), 30) for seed in range(3)]

    def work(worker):
        try:
            while not stop.is_set() and not (worker is workers[0] and is_over(workers)):
                assert time.monotonic() < deadline
                worker.turn()
        finally:
            stop.set()
            connection.close()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, workers))
    check_the_end(engine, apps, 90)


@settings(derandomize=True, max_examples=200)
@given(st.integers(1, 20), st.integers(1, 5_000), st.integers(1, 8), st.lists(st.integers(0, 900), max_size=60))
def test_a_bucket_admits_as_much_as_its_rate_allows_and_no_more(limit, period_ms, capacity, gaps_ms):
    rate = Rate.of(limit, timedelta(milliseconds=period_ms), capacity)
    now, full_at, level = datetime(2030, 1, 1, tzinfo=UTC), None, capacity * rate.interval
    assert rate.interval * limit >= timedelta(milliseconds=period_ms)
    for gap in gaps_ms:
        now += timedelta(milliseconds=gap)
        level = min(capacity * rate.interval, level + timedelta(milliseconds=gap))  # the textbook bucket, in time
        assert rate.tokens(full_at, now) == level // rate.interval
        if rate.tokens(full_at, now):
            full_at, level = rate.spend(full_at, now), level - rate.interval
        else:
            assert rate.next_token_at(full_at) == now + rate.interval - level
