import html
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from django.db import connection
from django.db.models import F
from django.utils import timezone

from access.audit import Actor
from engine.models import Schedule
from engine.routing.backfills import backfill
from engine.syncing.actions import remove_app
from insights.diagnoses.attention import diagnose_function, needing_attention
from insights.diagnoses.cron import in_its_zone, missed_crons
from runs.actions.pausing import pause_function
from runs.cron import clock_change
from runs.models import App, Function, Heartbeat, Run, Tick
from tests.support.engine import function, sent

YEARLY = "TZ=Asia/Tokyo 0 0 1 1 *"


def new_year(years_ago):
    this_year = (datetime.now(UTC) + timedelta(hours=9)).year
    return datetime(this_year - years_ago - 1, 12, 31, 15, tzinfo=UTC)


def was_down_since(moment):
    Schedule.objects.update(tick_at=moment, fire_at=moment)


def of_function(engine):
    work = Function.objects.of(engine.environment).get(key="work")
    return {one.kind: one for one in diagnose_function(engine.environment, work)}


def attention(engine):
    return [one.kind for one in needing_attention(engine.environment) if one.kind.startswith("cron")]


@pytest.fixture
def yearly(engine):
    engine.register(function(triggers=[{"cron": YEARLY}]))
    return Function.objects.get()


def test_missed_ticks_are_named_in_their_zone_and_backfilled_once_with_their_own_times(engine, yearly, client):
    assert of_function(engine) == {}
    was_down_since(new_year(2))
    engine.complete(*engine.claim())
    missed, year = of_function(engine)["cron_missed"], new_year(0).year + 1
    assert missed.sentence == (
        f"work missed 2 ticks, from 1 Jan {year - 2} 00:00 JST to 1 Jan {year - 1} 00:00 JST, while Stepwell was down."
    )
    assert "late, because Stepwell was down or behind" in of_function(engine)["cron_late"].sentence
    assert [one.ticks for one in missed_crons(engine.environment, new_year(0))] == [2]
    assert attention(engine) == ["cron_missed"]

    (fix,) = missed.fixes
    for _ in range(2):
        page = client.post(fix.href, fix.fields, follow=True).text
    assert page.count('data-state="backfilled"') == 2
    assert f'{year - 1}</span> 00:00<span class="muted"> JST' in page
    events = sorted((sent(call)["event"] for call in engine.claim()), key=lambda event: event["ts"])
    assert [(event["data"]["scheduledAt"], event["id"], event["ts"] / 1000) for event in events] == [
        (f"{due:%Y-%m-%dT%H:%M:%SZ}", f"{due:%Y-%m-%dT%H:%M:%SZ}", due.timestamp()) for due in map(new_year, (2, 1))
    ]
    (entry,) = engine.environment.audit_entries.all()
    assert entry.summary.startswith("Backfill 2 missed ticks of work")
    assert attention(engine) == []


def test_a_backfill_is_bounded_and_a_second_click_does_not_go_on_to_other_ticks(engine, client):
    engine.register(function(triggers=[{"cron": "* * * * *"}]))
    was_down_since(timezone.now().replace(second=0, microsecond=0) - timedelta(minutes=1_100))
    engine.route()
    (fix,) = of_function(engine)["cron_missed"].fixes
    assert fix.label == "Backfill the oldest 1,000"
    for _ in range(2):
        client.post(fix.href, fix.fields)
    assert Tick.objects.filter(state="backfilled").count() == 1_000
    assert Tick.objects.filter(state="missed").earliest("due_at").due_at > datetime.fromisoformat(fix.fields["until"])
    assert client.post(fix.href, {"since": "soon", "until": ""}).status_code == 400


def test_clicks_at_once_and_schedules_that_tick_together_make_one_run_for_each_time(engine):
    engine.register(function(triggers=[{"cron": YEARLY}, {"cron": "0 15 31 12 *"}]))
    was_down_since(new_year(2))
    engine.route()

    def click(_):
        with closing(connection):
            return backfill(Actor(engine.environment, "Console"), Function.objects.get(), None, None)

    with ThreadPoolExecutor(3) as clicks:
        assert sorted(clicks.map(click, range(3))) == [0, 0, 4]
    engine.route()
    assert Run.objects.count() == 3


def test_old_missed_ticks_stay_on_their_function_but_leave_the_overview(engine, yearly):
    was_down_since(new_year(1))
    engine.route()
    Tick.objects.update(noted_at=F("noted_at") - timedelta(hours=25))
    assert of_function(engine)["cron_missed"].fixes[0].label == "Backfill 1 tick"
    assert attention(engine) == []


def test_a_tick_is_overdue_while_no_engine_runs(engine, yearly):
    Heartbeat.objects.filter(role="engine").delete()
    was_down_since(due := timezone.now() - timedelta(minutes=2))
    (overdue,) = missed_crons(engine.environment, due)
    assert overdue.diagnosis.sentence == (
        f"work has not had its tick of {in_its_zone(YEARLY, due)}, because no engine is running."
    )
    assert attention(engine) == ["cron_overdue"]


def test_a_paused_function_holds_its_tick(engine, yearly, client):
    pause_function(Actor(engine.environment, "Console"), yearly)
    assert attention(engine) == []
    was_down_since(new_year(0))
    engine.route()
    paused = of_function(engine)["cron_paused"]
    assert paused.sentence == "work is paused, so the run of one tick waits as queued."
    client.post(paused.fixes[0].href)
    assert len(engine.claim()) == 1
    assert attention(engine) == []
    assert "The function was paused, so its run was held." in client.get(paused.evidence[0].href).text


def test_a_held_tick_whose_run_was_cancelled_no_longer_waits(engine, yearly, client):
    pause_function(Actor(engine.environment, "Console"), yearly)
    was_down_since(new_year(0))
    engine.route()
    client.post(f"/env/dev/runs/{yearly.runs.get().id}/cancel/")
    assert yearly.runs.get().status == "cancelled"
    assert attention(engine) == []


def test_a_tick_that_flow_control_turned_away_says_so(engine):
    engine.register(function(triggers=[{"cron": YEARLY}, {"event": "go"}], singleton={"mode": "skip"}))
    engine.send()
    engine.route()
    was_down_since(new_year(0))
    engine.route()
    assert of_function(engine)["cron_started_nothing"].sentence.endswith("fired but started no run: singleton busy.")


def test_a_schedule_that_a_sync_removed_needs_attention_once_a_tick_has_not_come(engine, yearly, client):
    engine.register(function())
    assert "work will not run at" in of_function(engine)["cron_removed"].sentence
    assert attention(engine) == []
    engine.register(function(triggers=[{"cron": YEARLY}]))
    assert not Tick.objects.exists()

    was_down_since(due := timezone.now() - timedelta(seconds=1))
    engine.register(function("other"))
    removed = of_function(engine)["cron_removed"]
    assert removed.sentence.startswith(
        f"work did not run at {in_its_zone(YEARLY, due)}, because a sync of shop took it"
    )
    assert attention(engine) == ["cron_removed"]
    assert "A sync had removed the schedule" in client.get(removed.evidence[0].href).text


@pytest.mark.parametrize("change", ["reschedule", "remove the app"])
def test_a_schedule_that_was_given_up_on_purpose_needs_none(engine, yearly, change):
    was_down_since(timezone.now() - timedelta(seconds=1))
    if change == "reschedule":
        engine.register(function(triggers=[{"cron": "0 0 2 2 *"}]))
    else:
        remove_app(Actor(engine.environment, "Console"), App.objects.get())
    assert "cron_removed" in of_function(engine)
    assert needing_attention(engine.environment) == []


# Berlin skips 02:00 to 03:00 on 31 March 2030, at 01:00 UTC, and repeats that hour on 27 October, from 00:00 UTC.
@pytest.mark.parametrize(
    ("cron", "tick", "expected"),
    [
        ("30 2 * * *", "03-31 01:00", "the clocks go forward past 02:30, so it is moved to 03:00"),
        ("0 */2 * * *", "03-31 01:00", "the clocks go forward past 02:00, so it is moved to 03:00"),
        ("0 3 * * *", "03-31 01:00", None),
        ("0 * * * *", "03-31 01:00", None),
        ("30 2 * * *", "04-01 00:30", None),
        ("30 2 * * *", "10-27 00:30", "the clocks go back, so 02:30 comes twice and it fires only the first time"),
        ("0 * * * *", "10-27 01:00", "the clocks go back, so 02:00 comes twice and it fires both times"),
        ("0 3 * * *", "10-27 02:00", None),
    ],
)
def test_daylight_saving(cron, tick, expected):
    assert clock_change(f"TZ=Europe/Berlin {cron}", datetime.fromisoformat(f"2030-{tick}Z")) == expected


def test_a_tick_that_the_clocks_move_is_explained_before_and_after(engine, client):
    cron, moved = "TZ=Europe/Berlin 30 2 * * *", datetime(2030, 3, 31, 1, tzinfo=UTC)
    engine.register(function(triggers=[{"cron": cron}]))
    was_down_since(moved)
    found = of_function(engine)["cron_daylight_saving"]
    assert found.sentence.endswith("03:00 CEST: the clocks go forward past 02:30, so it is moved to 03:00.")
    assert not found.needs_attention
    Tick.objects.create(function=Function.objects.get(), cron=cron, due_at=moved, state="fired")
    assert "The clocks go forward past 02:30" in html.unescape(client.get(found.evidence[0].href).text)
