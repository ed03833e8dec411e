from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runs.models import Attempt, Function, Run
from runs.steps import gather_steps
from runs.waterfall import draw
from ui.formats import format_duration

NOON = datetime(2026, 3, 12, 12, tzinfo=UTC)
DAY = 86_400


def at(seconds):
    return None if seconds is None else NOON + timedelta(seconds=seconds)


def attempt(name, queued, started, ended, status="completed", kind="run", number=1, wake=None):
    times = {"queued_at": at(queued), "started_at": at(started), "ended_at": at(ended), "wake_at": at(wake)}
    return Attempt(step_key=name, name=name, kind=kind, status=status, number=number, **times)


def waterfall(*attempts, end):
    run = Run(function=Function(name="Pay"), status="completed", queued_at=NOON, started_at=NOON, ended_at=at(end))
    return draw(run, gather_steps(run, attempts), NOON)


def bars(row):
    return [(bar.style, bar.left, bar.width) for bar in row.bars]


def test_attempts_stack_under_their_step_with_queue_time_and_back_off_apart():
    drawn = waterfall(attempt("a", 0, 1, 2, "failed", wake=6), attempt("a", 6, 7, 10, number=2), end=10)
    _, step, first, second = drawn.rows
    assert bars(first) == [("queue", 0, 10), ("work failed", 10, 10), ("backoff", 20, 40)]
    assert bars(second) == [("queue", 60, 10), ("work completed", 70, 30)]
    assert (bars(step), step.attempt_count, step.status) == (bars(first) + bars(second), 2, "completed")
    assert [tick.label for tick in drawn.ticks] == ["0", "2s", "4s", "6s", "8s"]


def test_a_long_sleep_folds_so_that_the_work_around_it_stays_readable():
    after = 3 * DAY + 1
    steps = attempt("a", 0, 0, 1), attempt("nap", 1, 1, after, kind="sleep"), attempt("b", after, after, after + 1)
    drawn = waterfall(*steps, end=after + 1)
    assert [(fold.left, fold.width, fold.label) for fold in drawn.folds] == [(45.5, 9, "3d")]
    assert bars(drawn.rows[3])[-1] == ("work completed", 54.5, 45.5)
    assert "+0" in [tick.label for tick in drawn.ticks]


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.floats(0, 400 * DAY), st.floats(0, 7200), st.sampled_from(["run", "sleep"])), max_size=30))
def test_every_mark_lies_on_the_axis(spans):
    attempts = [
        attempt(str(n), start, start, start + length, kind=kind) for n, (start, length, kind) in enumerate(spans)
    ]
    drawn = waterfall(*attempts, end=max((start + length for start, length, _ in spans), default=0))
    marks = [*drawn.ticks, *drawn.folds, *(bar for row in drawn.rows for bar in row.bars)]
    assert all(0 <= mark.left <= mark.left + mark.width <= 100.01 for mark in marks)


@pytest.mark.parametrize(
    ("milliseconds", "text"),
    [
        (0.42, "0.4ms"),
        (84, "84ms"),
        (999.7, "1s"),
        (2400, "2.4s"),
        (59_990, "1m"),
        (185_000, "3m 05s"),
        (187_200_000, "2d 4h"),
    ],
)
def test_durations_read_in_two_units_at_most(milliseconds, text):
    assert format_duration(milliseconds) == text


def test_a_short_pause_beside_a_long_one_stays_to_scale():
    steps = attempt("a", 0, 0, 1), attempt("child", 1, 1, 2, kind="invoke"), attempt("ok", 2, 2, DAY, kind="signal")
    assert bars(waterfall(*steps, end=DAY).rows[2]) == [("wait", 45.5, 45.5)]
