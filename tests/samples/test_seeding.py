"""A whole history: its shape, and what the engine does with it afterwards."""

from datetime import timedelta

import pytest
from django.db import connection
from django.db.models import F, Max, Min
from django.utils import timezone
from ulid import ULID

from console.samples.apps import NameTaken
from console.samples.seeding import Seeding
from engine.models import Job, Schedule, Wait
from engine.syncing.polling import due_urls
from events.models import Event
from runs.actions.many import replay_runs
from runs.models import App, Attempt, Function, Measure, Outcome, Rollup, Run, Sync, Tick
from tests.support.engine import function

# Each finds the rows that break a rule which the engine keeps.
BREACHES = {
    "a run without its event and outcome": """
        SELECT FROM runs_run AS run
        WHERE NOT EXISTS (SELECT FROM events_event WHERE id = run.event_id AND received_at = run.queued_at)
           OR NOT EXISTS (SELECT FROM runs_outcome WHERE event_id = run.event_id AND run_id = run.id)""",
    "an open run with nothing to move it, or an ended one with work": """
        SELECT FROM runs_run AS run
        WHERE (ended_at IS NULL) <> EXISTS (SELECT FROM engine_job WHERE run_id = run.id)""",
    "an attempt out of order, or outside its run": """
        SELECT FROM runs_attempt AS step LEFT JOIN runs_run AS run ON run.id = run_id
        WHERE run.id IS NULL OR step.queued_at > step.started_at OR step.started_at > step.ended_at
           OR step.started_at < run.started_at OR step.ended_at > least(run.ended_at, now())
           OR (run.ended_at IS NOT NULL AND step.ended_at IS NULL)""",
    "a step whose last attempt is not its latest": """
        SELECT FROM runs_attempt GROUP BY run_id, step_key
        HAVING array_agg(number) FILTER (WHERE latest) IS DISTINCT FROM ARRAY[count(*)::int]""",
    "a position out of the order of completion": """
        SELECT FROM (
            SELECT position, row_number() OVER (PARTITION BY run_id ORDER BY ended_at, position) - 1 AS place
            FROM runs_attempt WHERE position IS NOT NULL
        ) AS saved WHERE position <> place""",
    "active time that is not that of the steps and the last call": """
        SELECT FROM runs_run AS run, LATERAL (
            SELECT run.active_ms - 1000 * date_part('epoch', sum(upper(busy) - lower(busy))) AS extra
            FROM unnest((
                SELECT range_agg(tstzrange(started_at, ended_at))
                FROM runs_attempt WHERE run_id = run.id AND duration_ms IS NOT NULL
            )) AS busy
        ) AS time WHERE extra NOT BETWEEN -0.001 AND CASE status WHEN 'completed' THEN 100 ELSE 0.001 END""",
}


def breaches(cursor):
    return [rule for rule, query in BREACHES.items() if cursor.execute(query).fetchone() is not None]


def test_a_history_is_consistent_and_tells_its_story(environment):
    seeding = Seeding(environment)
    seeding.add(4_000)
    now, runs = timezone.now(), Run.objects.filter(is_sample=True)
    with connection.cursor() as cursor:
        assert breaches(cursor) == []
    assert runs.count() == 4_000
    assert 4.5 < Attempt.objects.filter(latest=True).count() / 4_000 < 5.5
    assert now - timedelta(days=30, minutes=5) < runs.earliest("queued_at").queued_at < now - timedelta(days=29)
    assert set(Event.objects.values_list("origin", flat=True)) == {"sample"}
    for row_id, moment in [*runs.values_list("id", "queued_at"), *Event.objects.values_list("id", "received_at")]:
        assert abs(ULID.from_str(row_id).datetime - moment) <= timedelta(milliseconds=1)
    environment.refresh_from_db()
    assert environment.seeded_at

    assert {"completed", "failed", "cancelled", "sleeping"} <= set(runs.values_list("status", flat=True))
    assert {"started", "filtered_out"} <= set(Outcome.objects.values_list("kind", flat=True))
    by_day = runs.filter(function__key="process-payment", queued_at__hour__range=(17, 20))
    assert by_day.count() > 2 * runs.filter(function__key="process-payment", queued_at__hour__range=(1, 4)).count()
    added_at = Sync.objects.get(added=["reward-big-order"]).created_at
    assert runs.filter(function__key="reward-big-order").earliest("queued_at").queued_at > added_at
    assert Rollup.objects.filter(measure=Measure.BACKLOG).aggregate(peak=Max("total"))["peak"] > 1


def test_a_deploy_within_the_last_day_breaks_shipping_until_the_next(environment):
    seeding = Seeding(environment)
    seeding.since = timezone.now() - timedelta(days=1)
    seeding.add(1_000)
    mended, broken = Sync.objects.filter(app__name="example-warehouse").order_by("-created_at")[:2]
    failed = Run.objects.filter(function__key="ship-parcel", error_message__contains="401", parent__status="failed")
    span = failed.aggregate(first=Min("ended_at"), last=Max("queued_at"))
    assert seeding.since < broken.created_at < span["first"] < span["last"] < mended.created_at


def test_each_seeding_adds_exactly_its_count(environment):
    for count in (1, 2, 3, 5, 300, 300):
        before = Run.objects.count()
        Seeding(environment).add(count)
        assert Run.objects.count() == before + count
    assert Tick.objects.count() == Event.objects.filter(name="inngest/scheduled.timer").count() > 100
    sign_ups = Event.objects.filter(name="user/signed-up")
    assert sign_ups.values("data__user_id").distinct().count() == sign_ups.count()
    syncs = list(Sync.objects.order_by("id").values_list("created_at", flat=True))
    assert syncs == sorted(syncs)
    assert Sync.objects.values("app", "created_at").distinct().count() == Sync.objects.count()


def test_a_gap_is_filled_from_the_latest_run(engine, environment):
    first = Seeding(environment)
    assert first.narrow_to_gap() == 1
    first.add(500)
    engine.pass_time(days=3)
    latest = Run.objects.latest("queued_at").queued_at
    second = Seeding(environment)
    assert 0.07 < second.narrow_to_gap() < 0.2
    second.add(100)
    assert Run.objects.filter(queued_at__gt=latest).count() == 100
    assert Run.objects.filter(queued_at__gt=timezone.now() - timedelta(days=1)).exists()


def test_open_runs_go_on_and_any_run_can_be_replayed(shop, environment):
    seeding = Seeding(environment, shop.origin)
    seeding.add(1_600)  # enough for the rarest function to have ended runs
    # Crowded into the last moments, so that some runs are cut off in the middle of their work.
    seeding.since = timezone.now() - timedelta(seconds=6)
    seeding.add(20)
    seeding.since = timezone.now() - timedelta(minutes=20)
    seeding.add(40)
    Schedule.objects.all().delete()
    shop.engine.route()
    was_open = list(Run.objects.open().values_list("id", flat=True))
    waiting = Run.objects.filter(
        function__key="fulfil-order", attempts__name="wait-for-collection", attempts__status="waiting"
    )
    resumed, cancelled = waiting[:2]
    shop.send("parcel/collected", resumed.event.data)
    shop.send("order/cancelled", cancelled.event.data)
    one_of_each = Run.objects.exclude(ended_at=None).order_by("function", "status").distinct("function", "status")
    replays = replay_runs(Run.objects.filter(id__in=list(one_of_each.values_list("id", flat=True))))
    assert replays.skipped == {}

    shop.play_out()
    ended = dict(Run.objects.filter(id__in=was_open).values_list("id", "status"))
    assert ended == dict.fromkeys(was_open, "completed") | {cancelled.id: "cancelled"}
    assert Run.objects.get(id=resumed.id).output.startswith('{"collected": true')
    replayed = Run.objects.filter(id__in=replays.done.values()).values_list("function", "status")
    assert set(replayed) == {(one.id, "completed") for one in Function.objects.all()}


def test_without_the_shop_nothing_is_called_and_the_users_apps_are_left_alone(engine, environment):
    listeners = [function(f"on-{n}", name) for n, name in enumerate(("order/*", "inngest/function.cancelled"))]
    engine.register(*listeners, app="shop")
    own = list(Function.objects.order_by("id").values()), list(App.objects.values())
    seeding = Seeding(environment)
    seeding.add(1_000)
    assert (
        list(Function.objects.filter(app__name="shop").order_by("id").values()),
        list(App.objects.filter(name="shop").values()),
    ) == own
    assert not Schedule.objects.exists()
    Sync.objects.update(checked_at=F("checked_at") - timedelta(hours=1))
    assert due_urls() == {App.objects.get(name="shop").url}
    (reason,) = replay_runs(Run.objects.filter(id=Run.objects.filter(status="completed")[0].id)).skipped.values()
    assert "Stepwell's demo" in reason

    sleeping = Run.objects.filter(status="sleeping")[0]
    engine.pass_time(days=8)
    assert engine.claim() == []
    engine.route()
    sleeping.refresh_from_db()
    assert (sleeping.status, "Stepwell's demo" in sleeping.cancel_reason) == ("cancelled", True)
    assert (Run.objects.count(), Run.objects.open().count(), Job.objects.count(), Wait.objects.count()) == (
        1_000,
        0,
        0,
        0,
    )

    event_id = engine.send("order/placed", {"total": 5})
    engine.route()
    assert engine.outcome(event_id).function.slug == "shop-on-0"


def test_another_app_of_the_examples_name_is_refused(engine, environment):
    engine.register(function(app="example-warehouse"), app="example-warehouse")
    with pytest.raises(NameTaken, match="example-warehouse"):
        Seeding(environment)
    assert (Function.objects.filter(archived_at=None).count(), App.objects.count(), Sync.objects.count()) == (1, 1, 1)
