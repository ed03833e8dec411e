"""How deletion proceeds: in batches, beside other work, and without going over the same rows again."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import psycopg
import pytest
from django.db import connection, transaction
from django.db.models import F

from access.audit import Actor
from console.retention import sweep
from console.retention.policy import set_retention
from runs.actions.many import replay_runs
from runs.control import Refused
from runs.models import Measure, Retention, Rollup, Run
from runs.rollups.compaction import compact
from tests.support.history import RandomHistory, add_function, add_run
from tests.support.realtime import own_database_url
from tests.support.retention import OLD, expire, ids
from tests.support.waiting import wait_for


@pytest.fixture
def work(environment, monkeypatch):
    monkeypatch.setattr(sweep, "_FIRST_RUNS", 2)
    monkeypatch.setattr(sweep, "_MOST_RUNS", 2)
    return add_function(environment)


def keep(environment, days):
    set_retention(Actor(environment, "Test"), days, is_confirmed=True)


def in_thread(pool, action):
    def run():
        try:
            return action()
        finally:
            connection.close()

    return pool.submit(run)


def test_nothing_goes_while_it_is_off_and_turning_it_off_stops_it(environment, work):
    ended_together = add_run(work, ago=OLD).ended_at
    for _ in range(4):
        add_run(work, ago=OLD, ended_at=ended_together)
    sweep.sweep(5)
    assert len(ids(Run)) == 5

    keep(environment, 1)
    sweeper = sweep.Sweeper(environment.id)
    assert [(sweeper.delete_batch(), len(ids(Run))) for _ in range(2)] == [(True, 3), (True, 1)]
    keep(environment, None)
    assert (sweeper.delete_batch(), len(ids(Run))) == (False, 1)


def test_spared_runs_are_looked_at_again_only_in_the_next_lap(environment, work):
    parent = add_run(work, "waiting", ago=OLD)
    children = {add_run(work, ago=OLD, parent=parent).id for _ in range(5)}
    expire(environment)
    Run.objects.filter(id=parent.id).update(status="completed", ended_at=F("queued_at") + timedelta(days=1))

    for since_lap, left in ((timedelta(), children), (sweep.LAP, set())):
        Retention.objects.update(
            caught_up_at=F("caught_up_at") - sweep.REST, lap_began_at=F("lap_began_at") - since_lap
        )
        sweep.sweep(5)
        assert ids(Run) == left


def test_charts_keep_their_history_with_several_workers_at_once(environment):
    RandomHistory(environment, seed=1).play(60)
    compact()
    charts = Rollup.objects.exclude(measure=Measure.ERRORS).order_by("pk")
    before, runs = list(charts.values_list()), list(Run.objects.all())
    keep(environment, 1)
    with ThreadPoolExecutor() as pool:
        for worker in [in_thread(pool, lambda: sweep.sweep(5)) for _ in range(3)]:
            worker.result()
    compact()
    horizon = Retention.of(environment.id).horizon
    assert ids(Run) == {run.id for run in runs if run.is_open or run.ended_at >= horizon} != {run.id for run in runs}
    assert list(charts.values_list()) == before


def test_it_passes_by_a_run_that_is_being_replayed_and_yields_to_any_other_lock(engine, environment):
    run = engine.fail(engine.start())
    engine.pass_time(days=3)
    with ThreadPoolExecutor() as pool, transaction.atomic():
        replay_runs(Run.objects.all())
        in_thread(pool, lambda: expire(environment)).result(10)
    assert run.id in ids(Run)

    engine.finish(*engine.claim())
    engine.pass_time(days=3)
    keep(environment, 2)
    with psycopg.connect(own_database_url()) as other:
        other.execute("SELECT FROM events_event FOR UPDATE")
        sweep.sweep(5)
        assert len(ids(Run)) == 2
    sweep.sweep(5)
    assert ids(Run) == set()


def test_a_replay_that_comes_just_too_late_is_refused(engine, environment):
    engine.fail(engine.start())
    engine.pass_time(days=3)
    keep(environment, 1)
    with ThreadPoolExecutor() as pool, psycopg.connect(own_database_url(), autocommit=True) as watcher:
        with transaction.atomic():
            sweep.sweep(5)
            replay = in_thread(pool, lambda: replay_runs(Run.objects.all()).only())
            wait_for(lambda: watcher.execute("SELECT FROM pg_locks WHERE NOT granted").rowcount)
        with pytest.raises(Refused, match="just been deleted"):
            replay.result()
    assert ids(Run) == set()
