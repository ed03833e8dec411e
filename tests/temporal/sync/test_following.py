"""The follower: what it asks, in which order, and what it survives."""

import threading
import time
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from access.audit import Actor
from runs.models import Run
from sources.temporal.client import TemporalError, call
from sources.temporal.history import storing
from sources.temporal.models import Execution
from sources.temporal.namespaces.actions import Settings, add_namespace, remove_namespace
from sources.temporal.sync import follower, listing, saving
from sources.temporal.sync.hurrying import hurry
from sources.temporal.sync.reading import read
from tests.support.directories import scratch_directory
from tests.support.temporal import TemporalServer
from tests.support.waiting import wait_for
from tests.temporal.sync.conftest import Followed
from tests.temporal.sync.workflows import Wait


def start(namespace, count=1):
    """With no worker, they stay queued."""
    handles = [namespace.start(Wait.run, 0) for _ in range(count)]
    named = " OR ".join(f"RunId = '{handle.run_id}'" for handle in handles)
    wait_for(lambda: namespace.run(namespace.client.count_workflows(named)).count == count)
    return handles


def test_a_backfill_resumes_and_gives_way_to_new_work(followed, namespace, monkeypatch):
    start(namespace, 12)
    for name, value in {"_PAGE_SIZE": 4, "NEAR": timedelta(), "FAR": timedelta()}.items():
        monkeypatch.setattr(listing, name, value)
    monkeypatch.setattr(follower, "_MOST_IN_FLIGHT", 1)
    monkeypatch.setattr(follower, "_TURNS_PER_SECOND", 0)
    followed.follower.step()
    assert Execution.objects.count() == 4

    [new] = start(namespace)
    followed.restart()
    followed.follower.step()
    assert Execution.objects.count() == 4 + 4 + 1
    followed.reaches(new, "queued")
    assert Run.objects.count() <= 3
    monkeypatch.setattr(follower, "_MOST_IN_FLIGHT", 64)
    followed.until(lambda: Run.objects.count() == 13)

    # It also goes ahead of open workflows that are overdue for another look.
    [newer] = start(namespace)
    Execution.objects.update(due_at=timezone.now() - timedelta(minutes=5))
    monkeypatch.setattr(follower, "_MOST_IN_FLIGHT", 1)
    followed.restart()
    followed.reaches(newer, "queued")
    assert Execution.objects.filter(due_at__lt=timezone.now() - timedelta(minutes=1)).count() == 13


def test_large_histories_are_read_a_few_at_a_time(followed, namespace, monkeypatch):
    for handle in start(namespace, 3):
        namespace.run(handle.terminate())
    wait_for(lambda: namespace.run(namespace.client.count_workflows("ExecutionStatus = 'Terminated'")).count == 3)
    monkeypatch.setattr(follower, "_LARGE_BYTES", 1)
    monkeypatch.setattr(follower, "_MOST_BYTES", 1)
    assert followed.until(Run.objects.count) == 1
    followed.until(lambda: Run.objects.count() == 3)


def test_one_bad_workflow_holds_up_no_other_and_is_named(followed, namespace, monkeypatch, client):
    bad, *good = start(namespace, 3)
    real = storing.map_workflow
    monkeypatch.setattr(
        storing, "map_workflow", lambda one, *rest: 1 / 0 if one.workflow_id == bad.id else real(one, *rest)
    )
    followed.until(lambda: Run.objects.count() == len(good) and Execution.objects.filter(failures__gt=0).exists())
    panel = client.get(f"/env/dev/apps/{followed.row.app_id}/temporal/").text
    assert f"<code>{bad.id}</code> ZeroDivisionError" in panel
    assert "Following" in panel
    monkeypatch.setattr(storing, "map_workflow", real)
    assert followed.reaches(bad, "queued").execution.error == ""


def test_an_older_reading_changes_nothing_and_writers_may_race(followed, namespace):
    [handle] = start(namespace)

    def reading():
        return call(followed.row, lambda client: read(client, handle.id, handle.run_id))

    def save(one):
        saving.save_readings(followed.row, [one])
        connection.close()

    first = reading()
    namespace.run(handle.signal(Wait.note, "hello"))
    signalled = reading()
    namespace.run(handle.terminate())
    closed = reading()
    save(signalled)
    save(first)
    assert bytes(Execution.objects.get().history) == signalled.history.SerializeToString(deterministic=True)

    racers = [threading.Thread(target=save, args=[one]) for one in (first, closed, signalled, closed)]
    [racer.start() for racer in racers]
    [racer.join() for racer in racers]
    save(signalled)
    run = Run.objects.get()
    assert (run.status, run.attempts.count(), run.execution.due_at) == ("cancelled", 1, None)


def test_a_still_workflow_is_left_for_longer_and_only_described(followed, namespace, monkeypatch):
    [handle] = start(namespace)
    run = followed.now(handle)
    Execution.objects.update(moved_at=run.queued_at - timedelta(days=10))
    monkeypatch.setattr(saving, "store_workflows", None)
    checked_at = Execution.objects.get().checked_at
    execution = followed.until(Execution.objects.filter(checked_at__gt=checked_at).first)
    assert (execution.failures, round((execution.due_at - execution.checked_at) / timedelta(days=1))) == (0, 1)
    hurry(run.id)
    assert Execution.objects.get().due_at < execution.checked_at + timedelta(minutes=1)


def test_calls_are_spaced(temporal_server):
    pacer, began = follower.Pacer(per_second=100), time.monotonic()
    for _ in range(11):
        temporal_server.run(pacer())
    assert time.monotonic() - began >= 0.099


def test_another_cluster_stays_apart_and_a_workflow_that_one_forgets_is_ended(environment, temporal_server):
    here = Followed(environment, temporal_server.namespace("default"))
    with scratch_directory() as directory, TemporalServer(directory) as other:
        there = Followed(environment, other.namespace("default"))
        assert [one.row.app.name for one in (here, there)] == ["default", f"default ({other.address})"]
        kept, lost = (one.namespace.start(Wait.run, 0, id="twin", task_queue="nobody") for one in (here, there))
        assert here.reaches(kept, "queued").function_id != there.reaches(lost, "queued").function_id

        other.stop()
        with pytest.raises(TemporalError, match=f"Cannot reach Temporal at {other.address}"):
            there.until(lambda: False)
        here.namespace.run(kept.terminate())
        here.reaches(kept, "cancelled")

        for file in directory.glob("temporal.db*"):
            file.unlink()
        other.start()
        new = other.namespace("default").start(Wait.run, 0)
        there.restart()
        run = there.reaches(lost, "cancelled")
        assert (run.incomplete, run.cancel_reason, run.execution.due_at) == (True, saving.LOST, None)
        there.reaches(new, "queued")


def test_a_removed_namespace_keeps_its_runs_and_resumes_when_added_again(followed, namespace, environment):
    [handle] = start(namespace)
    run, actor = followed.reaches(handle, "queued"), Actor(environment, "Test")
    alias = add_namespace(actor, Settings(namespace.address.replace("127.0.0.1", "localhost"), namespace.name))
    with pytest.raises(TemporalError, match=f"already followed as {followed.row}"):
        follower.Follower(alias).step()

    remove_namespace(actor, followed.row)
    assert Run.objects.filter(incomplete=True, function__archived_at__isnull=False).get() == run
    namespace.run(handle.terminate())
    again = Followed(environment, namespace).reaches(handle, "cancelled")
    assert (again.function, again.function.archived_at, again.incomplete) == (run.function, None, False)
