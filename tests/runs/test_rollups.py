from collections import Counter
from datetime import timedelta
from importlib import import_module

import pytest
from django.db import connection
from django.db.models import F
from django.utils import timezone

from access.models import Environment
from db.queries import run_sql
from events.models import Event
from runs.models import Attempt, Delta, Measure, Rollup, Run
from runs.rollups.backlog import backlog_peaks, record_backlog
from runs.rollups.compaction import compact, forget_old_minutes
from runs.rollups.histograms import tidy
from runs.rollups.reading import Tally, window_for
from tests.support.history import RandomHistory, add_function, add_run
from ui.filters import TimeRange


def last(environment, **length):
    return window_for(environment, TimeRange(timezone.now() - timedelta(**length), None))


def test_compaction_leaves_no_delta_and_no_row_that_counts_nothing(environment):
    RandomHistory(environment, seed=1).play(60)
    compact()
    Run.objects.open().update(status="cancelled", ended_at=timezone.now())
    compact()
    assert not Delta.objects.exists()
    assert not Rollup.objects.filter(measure=Measure.OPEN).exists()
    counted = Tally(environment, Measure.EVENTS, window_for(environment, TimeRange(None, None))).totals("name")
    assert counted == Counter(Event.objects.values_list("name", flat=True))


def test_steps_add_up_alike_by_name_by_function_and_as_a_whole(environment):
    history = RandomHistory(environment, seed=2)
    history.play(40)
    compact()
    history.arrive()  # and its deltas wait
    window = window_for(environment, TimeRange(None, None))
    named = Tally(environment, Measure.STEPS, window, names=["charge", "notify", "notify-1", "email-*"])
    unnamed = Tally(environment, Measure.STEPS, window)
    assert sum(unnamed.totals("owner").values()) == Attempt.objects.filter(latest=True).count()
    for by in ("owner", "nothing"):
        assert (unnamed.series(by), unnamed.durations(by)) == (named.series(by), named.durations(by))


def test_functions_are_added_to_their_parts(environment):
    history = RandomHistory(environment, seed=3)
    history.play(60)
    tally = Tally(environment, Measure.STARTED, window_for(environment, TimeRange(None, None)))
    pay, mail, other_mail = (function.id for function in history.functions)
    each = tally.series("owner")
    both = [one + other for one, other in zip(each[pay], each[other_mail], strict=True)]
    assert tally.series_in_parts({other_mail: 0, mail: 7, pay: 0}) == {0: both, 7: each[mail]}
    assert tally.series_in_parts({other_mail: 1, pay: 0}) == {0: each[pay], 1: each[other_mail]}


def test_an_upgrade_adds_up_weeks_as_compaction_does(environment):
    def weeks():
        rows = Rollup.objects.filter(minutes=10080)
        return {row.pk: (row.total, tidy(row.histogram)) for row in rows if row.total}

    history = RandomHistory(environment, seed=4)
    history.play(60)
    pay = history.functions[0].id
    record_backlog(environment, [(timezone.now() - timedelta(days), {pay: 1 + days}) for days in range(9)])
    compact()
    compacted, (upgrade,) = weeks(), import_module("runs.migrations.0012_weeks").Migration.operations
    run_sql(upgrade.reverse_sql)
    assert not weeks()
    run_sql(*upgrade.sql)
    assert weeks() == compacted != {}


def test_deleted_runs_stay_in_the_charts(environment):
    add_run(add_function(environment))
    Run.objects.all().delete()
    assert Tally(environment, Measure.ENDED, last(environment, hours=1)).totals("name") == {"completed": 1}


def test_old_minutes_are_dropped_and_their_ranges_use_wider_periods(environment):
    add_run(add_function(environment), ago=timedelta(days=2, hours=12))
    compact()
    Rollup.objects.update(start=F("start") - timedelta(days=1))
    forget_old_minutes()
    assert set(Rollup.objects.values_list("minutes", flat=True)) == {15, 120, 360, 1440, 10080}
    moment = Run.objects.get().started_at - timedelta(days=1)
    window = window_for(environment, TimeRange(moment, moment + timedelta(microseconds=1)))
    assert Tally(environment, Measure.STARTED, window).series("name") == {"completed": [1]}


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("charge-card", "charge-card"),
        ("bill-month-12", "bill-month-12"),
        ("upload-to-s3", "upload-to-s3"),
        ("synchroniseEverythingV2", "synchroniseEverythingV2"),
        ("email-10482", "email-*"),
        ("ship 0b8f3c1e-77aa-4d0c-9f3e-5d1c2b3a4f56 now", "ship * now"),
        ("run-01JGXQ4M8ZK7Y2B9C3D5E6F7GH", "run-*"),
        ("commit-deadbe3f", "commit-*"),
        ("notify-customer7@example.com", "notify-*"),
        ("é" * 900, "é" * 200),
    ],
)
def test_ids_in_step_names_are_masked(db, name, label):
    with connection.cursor() as cursor:
        cursor.execute("SELECT step_label(%s)", [name])
        assert cursor.fetchone() == (label,)


def test_backlog_keeps_the_peak_of_each_scope_and_a_gap_where_nothing_was_sampled(environment):
    pay, mail, pick = (add_function(environment, key, app) for key, app in ["pa", "ma", "kb"])
    window = last(environment, hours=24)
    first, second = window.start_of(3), window.start_of(4)
    record_backlog(environment, [(first, {pay.id: 10, pick.id: 1}), (second, {})])
    record_backlog(environment, [(first + timedelta(minutes=2), {pay.id: 2, mail.id: 9, pick.id: 4})])
    record_backlog(Environment.objects.create(name="other"), [(window.start_of(2), {})])
    assert backlog_peaks(environment, window, None, None)[2:6] == [None, 15, 0, None]
    assert backlog_peaks(environment, window, [pay.app_id], None)[2:6] == [None, 11, 0, None]
    assert backlog_peaks(environment, window, None, [pay.id])[2:6] == [None, 10, 0, None]
