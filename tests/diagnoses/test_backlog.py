from datetime import timedelta

import pytest
from django.utils import timezone

from insights.diagnoses import backlog
from insights.diagnoses.attention import needing_attention
from insights.diagnoses.backlog import diagnose_backlogs
from insights.diagnoses.trend import trend_of
from runs.models import App, Attempt, BulkAction, Function, Heartbeat
from runs.rollups.backlog import record_backlog
from tests.support.engine import function
from tests.support.history import add_run
from ui.periods import MINUTE, floor_to


@pytest.mark.parametrize(
    ("peaks", "change"),
    [
        ([0, 0, 8000, 7950], None),
        ([5, 7, 9, 9], None),
        ([900, 900, 900, 0], None),
        ([0, 8360, 8300, 8120], -180),
        ([0, 4000, 8360, 8180, 8000], -180),
        ([0, 100, 200, 300, 310], 100),
        ([500, 500, 500], 0),
        ([100, 200, 300, 400, 390, 300, 210], -90),
        ([1000, 900, 800, 700, 5000], -100),
        ([1000, 800, 1300, 1100, 1600, 1400], 80),
        ([2000, 1900, 1800, 1700, 1750, 1800, 1850, 1860], 50),
        ([0, 100, 8000, 8000, 8000], 0),
        ([460, 440, 420, 400, 380, 380, 380, 380], 0),
        ([460, 440, 420, 400, 400, 380], -15),
        ([52, 52, 52, 51, 51, 51, 51, 51, 50, 50, 50, 50, 50], -0.2),
    ],
)
def test_the_trend_of_each_minutes_peak(peaks, change):
    trend = trend_of(peaks)
    assert (trend and trend.change) == change


@pytest.fixture
def stage(engine, monkeypatch):
    minute = floor_to(timezone.now(), MINUTE)

    def add_steps(work, minutes_ago, count, **durations):
        run = add_run(work, "running", ago=timezone.now() - minute + minutes_ago * MINUTE - timedelta(seconds=1))
        owners = {"run": run, "environment": engine.environment, "function": work, "started_at": run.started_at}
        Attempt.objects.bulk_create(
            Attempt(**owners, step_key=f"{name}{n}", number=1, latest=True, name=name, duration_ms=milliseconds)
            for name, milliseconds in durations.items()
            for n in range(count // len(durations))
        )

    def stage(peaks, done, resize_ms=100, **config):
        """Each run has two steps, and `done` of those finish in each minute."""
        engine.register(function(**config))
        work = Function.objects.get()
        for _ in range(3):
            engine.send()
        engine.claim()
        samples = [(minute - ago * MINUTE, {work.id: size}) for ago, size in enumerate(reversed(peaks))]
        record_backlog(engine.environment, samples)
        add_steps(work, 90, 20, load=2, resize=100)
        for ago in range(1, len(peaks)):
            add_steps(work, ago, done, load=8, resize=resize_ms)
        monkeypatch.setattr(backlog, "backlog_of", lambda _: {work.id: peaks[-1]})
        return diagnose_backlogs(engine.environment)

    return stage


def test_a_backlog_behind_a_limit_says_when_it_will_drain(engine, stage, client):
    (found,) = stage([8360, 8180, 8000], done=200, concurrency={"limit": 1, "key": "event.name"})
    assert found.sentence == (
        "work has a backlog of about 8,000 because its concurrency limit of 1 for each event.name is saturated: "
        "steps arrive at 20 a minute and finish at 200, so at a net 180 a minute it will drain in about 44 minutes."
    )
    assert found in needing_attention(engine.environment)
    assert [client.get(link.href).status_code for link in found.evidence] == [200, 200, 200]
    assert client.post(found.fixes[0].href, found.fixes[0].fields).status_code == 302
    assert BulkAction.objects.values_list("state", "total").get() == ("draft", 2)


def test_a_growing_backlog_names_the_step_that_has_added_the_most_time(stage, client):
    (found,) = stage([100, 200, 300, 310], done=20, resize_ms=3000, throttle={"limit": 1, "period": "1m"})
    assert found.sentence == (
        "work has a backlog of about 310 because its throttle of 1 in 1m is saturated and the step resize has "
        "slowed from 100ms to 3s: steps arrive at 120 a minute and finish at 20, so it grows by 100 a minute and will "
        "not drain."
    )
    assert "data-row-link" in client.get(found.evidence[-1].href).text


def test_a_backlog_that_nothing_works_on_will_not_drain(stage):
    Heartbeat.objects.filter(role="engine").delete()
    (found,) = stage([900, 700, 500], done=0)
    assert found.sentence == (
        "work has a backlog of about 500 because no engine is running: no step has finished lately, "
        "so it is not shrinking and will not drain."
    )


@pytest.mark.parametrize(
    ("peaks", "done", "shown"),
    [([0, 0, 8000], 0, 0), ([100, 100, 100], 100, 0), ([400, 300, 200], 100, 1)],
    ids=["just come", "passing through", "soon gone"],
)
def test_a_burst_needs_no_attention(engine, stage, peaks, done, shown):
    assert len(stage(peaks, done)) == shown
    assert needing_attention(engine.environment) == []


def test_a_backlog_that_has_just_gone_is_not_reported_from_its_samples(engine, stage, monkeypatch):
    assert stage([8360, 8180, 8000], done=20)
    monkeypatch.undo()  # the engine's own count, in which nothing is due
    assert diagnose_backlogs(engine.environment) == []


def test_nothing_is_said_of_the_limits_of_workers_elsewhere(engine, stage):
    (found,) = stage([100, 200, 300, 310], done=20)
    assert "because more has come than could be started, though no limit is full" in found.sentence
    App.objects.update(source="temporal")
    (found,) = diagnose_backlogs(engine.environment)
    assert "because more has come than its workers could take up: " in found.sentence
