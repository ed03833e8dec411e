from datetime import UTC, datetime, timedelta
from itertools import islice

import pytest
from django.db import transaction

from engine.models import Schedule
from engine.routing.jitter import with_jitter
from engine.routing.schedules import fire_schedules
from runs.cron import ticks_after
from runs.models import Run, Tick
from tests.support.engine import function, sent

NOON = datetime(2030, 1, 31, 12, tzinfo=UTC)


def utc(text):
    return datetime.fromisoformat(f"2030-{text}Z")


# Berlin skips 02:00 to 03:00 on 31 March 2030, at 01:00 UTC, and repeats that hour on 27 October, from 00:00 UTC.
@pytest.mark.parametrize(
    ("cron", "after", "expected"),
    [
        ("0 9 * * 1", "01-01 00:00", ["01-07 09:00", "01-14 09:00"]),
        ("CRON_TZ=Asia/Kolkata 0 9 ? * MON-FRI", "01-04 04:00", ["01-07 03:30", "01-08 03:30"]),
        ("0 9 */1 * MON", "01-01 00:00", ["01-07 09:00", "01-14 09:00"]),
        ("0 9 15, * */1", "01-01 00:00", ["01-15 09:00", "02-15 09:00"]),
        ("0 9 * * 1/2", "01-04 12:00", ["01-07 09:00", "01-09 09:00"]),
        ("TZ=Europe/Berlin 0 */1 * * *", "10-26 23:30", ["10-27 00:00", "10-27 01:00", "10-27 02:00"]),
        ("0 0 */10 * 1", "01-01 00:00", ["01-07 00:00", "01-11 00:00"]),
        ("TZ=Europe/Berlin 30 2 * * *", "03-30 12:00", ["03-31 01:00", "04-01 00:30"]),
        ("TZ=Europe/Berlin */20 2 * * *", "03-30 12:00", ["03-31 01:00", "04-01 00:00"]),
        ("TZ=Europe/Berlin 0 2,3 * * *", "03-30 12:00", ["03-31 01:00", "04-01 00:00"]),
        ("TZ=Europe/Berlin 0 */2 * * *", "03-30 23:00", ["03-31 01:00", "03-31 02:00"]),
        ("TZ=Europe/Berlin 30 2 * * *", "10-26 12:00", ["10-27 00:30", "10-28 01:30"]),
        ("TZ=Europe/Berlin 30 2 * * *", "10-27 01:10", ["10-28 01:30", "10-29 01:30"]),
        ("TZ=Europe/Berlin */30 2 * * *", "10-26 12:00", ["10-27 00:00", "10-27 00:30", "10-28 01:00"]),
        ("TZ=Europe/Berlin 0 * * * *", "10-26 23:30", ["10-27 00:00", "10-27 01:00", "10-27 02:00"]),
    ],
)
def test_ticks(cron, after, expected):
    ticks = [utc(after)]
    for _ in expected:  # from each tick afresh, as the router goes
        ticks.append(next(ticks_after(cron, ticks[-1])))
    assert ticks[1:] == list(islice(ticks_after(cron, utc(after)), len(expected))) == list(map(utc, expected))


def test_jitter_varies_but_never_reaches_the_next_tick():
    times = list(islice(with_jitter(ticks_after("* * * * *", NOON), timedelta(minutes=5), seed=1), 50))
    delays = {fire_at - tick for tick, fire_at in times}
    assert len(delays) > 25
    assert timedelta(0) <= min(delays) < max(delays) < timedelta(minutes=1)


@pytest.fixture
def hourly(engine):
    engine.register(function(triggers=[{"cron": "0 * * * *"}]))
    Schedule.objects.update(tick_at=NOON, fire_at=NOON)

    def states_at(**since_noon):
        with transaction.atomic():
            fire_schedules(engine.environment.id, NOON + timedelta(**since_noon))
        return list(Tick.objects.order_by("due_at").values_list("state", flat=True))

    return states_at


def test_each_tick_is_recorded_and_after_downtime_only_the_latest_runs(engine, hourly):
    assert hourly(seconds=-1) == []
    assert hourly(seconds=1) == hourly(seconds=2) == ["fired"]
    assert hourly(hours=3, minutes=20) == ["fired", "missed", "missed", "late"]
    engine.route()
    assert sorted(Run.objects.values_list("event__external_id", flat=True)) == [
        "2030-01-31T12:00:00Z",
        "2030-01-31T15:00:00Z",
    ]


def test_a_year_of_downtime_is_recorded_in_bounded_passes(engine, hourly):
    assert len(hourly(days=365)) == 5_000
    assert hourly(days=365) == ["missed"] * 365 * 24 + ["fired"]


def test_a_due_schedule_starts_its_function_once_with_the_timer_event(engine, client):
    engine.register(function(triggers=[{"cron": "0 0 1 1 *"}, {"cron": "0 0 1 JAN *"}]))
    new_year = datetime.now(UTC).replace(month=1, day=1, hour=0, minute=0, second=0, microsecond=0)
    Schedule.objects.update(tick_at=new_year, fire_at=new_year)
    (call,) = engine.claim()
    event = sent(call)["event"]
    assert (event["name"], event["id"]) == ("inngest/scheduled.timer", f"{new_year.year}-01-01T00:00:00Z")
    assert event["data"]["scheduledAt"] == event["id"]
    assert client.get(f"/v1/runs/{call.run_id}").json()["data"]["cron"] == event["data"]["cron"]
    assert {schedule.tick_at.year for schedule in Schedule.objects.all()} == {new_year.year + 1}

    ticks = client.get("/api/functions/work/ticks").json()["items"]
    assert [tick["state"] for tick in ticks] == ["late", "late"]
    assert call.run_id in client.get(f"/env/dev/functions/{call.function.id}/ticks/").text


def test_a_sync_keeps_the_next_tick_of_an_unchanged_schedule_and_drops_the_rest(engine, hourly):
    engine.register(function(triggers=[{"cron": "0 * * * *"}, {"cron": "5 * * * *"}], retries=9))
    assert Schedule.objects.get(cron="0 * * * *").tick_at == NOON
    engine.register(function(triggers=[{"cron": "5 * * * *"}]))
    assert [schedule.cron for schedule in Schedule.objects.all()] == ["5 * * * *"]
    engine.register()
    assert not Schedule.objects.exists()


def test_a_date_that_never_comes_turns_a_schedule_off(engine):
    engine.register(function(triggers=[{"cron": "0 5 31 2 *"}]))
    assert not Schedule.objects.exists()
