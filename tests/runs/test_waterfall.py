import itertools
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runs.models import Function, Run
from runs.waterfall.drawing import View, draw
from runs.waterfall.outline import DEEPEST, MOST_LINES
from runs.waterfall.timings import Timing
from ui.formats import format_duration

NOON = datetime(2026, 3, 12, 12, tzinfo=UTC)
DAY = 86_400


def attempt(key, queued, started, ended, status="completed", kind="run", number=1, wake=None, parent=None, name=None):
    """Its times are in seconds."""
    times = [None if time is None else time * 1000 for time in (queued, started, ended, wake)]
    return Timing(key, number, parent, name or key, kind, status, None, None, *times)


def span(key, started, ended, parent=None, **more):
    return attempt(key, None, started, ended, parent=parent, **more)


def waterfall(*attempts, end, status="completed", started=0, **view):
    now, started_at = NOON + timedelta(seconds=end), NOON + timedelta(seconds=started)
    run = Run(function=Function(name="Pay"), status=status, queued_at=NOON, started_at=started_at)
    run.ended_at = None if run.is_open else now
    return draw(run, list(attempts), now, View(**view))


def bars(row):
    return sorted(((bar.style, bar.left, bar.width) for bar in row.bars), key=lambda bar: bar[1])


def labels(marks):
    return [mark.label for mark in marks]


def names(drawn):
    return [" " * (row.level - 2) + row.line.name for row in drawn.rows[1:]]


def critical(drawn):
    return [row.line.name for row in drawn.rows if row.is_critical]


def test_attempts_stack_under_their_step_with_queue_time_and_back_off_apart():
    drawn = waterfall(attempt("a", 6, 7, 10, number=2), attempt("a", 0, 1, 2, "failed", wake=6), end=10)
    _, step, first, second = drawn.rows
    assert bars(first) == [("queue", 0, 10), ("work failed", 10, 10), ("backoff", 20, 40)]
    assert bars(second) == [("queue", 60, 10), ("work completed", 70, 30)]
    assert (bars(step), step.badge, step.status) == (bars(first) + bars(second), "2 attempts", "completed")
    assert first.summary == "Queued 1s, ran 1s, backed off 4s"
    assert [row.line.has_error for row in drawn.rows] == [False, False, True, False]
    assert labels(drawn.ticks) == ["0", "2s", "4s", "6s", "8s"]


def test_totals_count_each_moment_once():
    steps = [attempt("a", 1, 2, 5), attempt("b", 1, 4, 6, "retrying", wake=8), attempt("c", 1, 1, 9, kind="sleep")]
    assert waterfall(*steps, started=1, end=9).totals == (4000, 2000, 2000, 1000)


NAP = attempt("a", 0, 0, 1), attempt("nap", 1, 1, 3 * DAY + 1, kind="sleep"), span("b", 3 * DAY + 1, 3 * DAY + 2)


def test_a_long_sleep_folds_so_that_the_work_around_it_stays_readable():
    drawn = waterfall(*NAP, end=3 * DAY + 2)
    assert [(fold.left, fold.width, fold.label) for fold in drawn.folds] == [(45, 10, "3d")]
    assert bars(drawn.rows[3]) == [("work completed", 55, 45)]
    assert labels(drawn.ticks) == ["0", "500ms", "+0", "+500ms"]


def test_true_scale_undoes_the_fold():
    drawn = waterfall(*NAP, end=3 * DAY + 2, true_scale=True)
    assert (drawn.folds, drawn.can_fold, bars(drawn.rows[2])) == ([], True, [("sleep", 0, 99.999)])


def test_a_sleep_folds_inside_a_span_that_lasts_as_long():
    inside = [timing._replace(parent_key="all") for timing in NAP]
    assert labels(waterfall(span("all", 0, 3 * DAY + 2), *inside, end=3 * DAY + 2).folds) == ["3d"]


def test_a_short_pause_beside_a_long_one_stays_to_scale():
    steps = attempt("a", 0, 0, 1), attempt("child", 1, 1, 2, kind="invoke"), attempt("ok", 2, 2, DAY, kind="signal")
    assert bars(waterfall(*steps, end=DAY).rows[2]) == [("wait", 45, 45)]


def test_a_long_queue_is_not_folded_away():
    drawn = waterfall(attempt("a", 99, 99, 100), started=99, end=100)
    assert (drawn.folds, bars(drawn.rows[0])[0]) == ([], ("queue", 0, 99))


def test_zoom_cuts_bars_to_the_view_and_the_ticks_follow():
    drawn = waterfall(
        span("a", 0, 1), span("b", 3, 4.5), span("c", 4.5, 10, status="failed"), end=10, zoom=(4000, 5000)
    )
    assert [bars(row) for row in drawn.rows[1:]] == [[], [("work completed", 0, 50)], [("work failed cut", 50, 50)]]
    assert labels(drawn.ticks) == ["4s", "4.2s", "4.4s", "4.6s", "4.8s"]


def test_close_ticks_far_from_the_start_still_differ():
    drawn = waterfall(span("a", 0, 4000), end=4000, zoom=(3_725_000, 3_725_100))
    assert labels(drawn.ticks)[:2] == ["1h 2m 5s", "1h 2m 5.02s"]


def test_a_live_run_reaches_the_line_of_now():
    drawn = waterfall(attempt("a", 0, 0, None, "running"), end=4, status="running")
    assert (bars(drawn.rows[1]), drawn.now[0].left, drawn.rows[1].milliseconds) == ([("work running", 0, 94)], 94, 4000)
    assert waterfall(span("a", 0, 4), end=4).now == []


def test_the_critical_path_takes_the_slowest_of_parallel_steps():
    steps = span("first", 0, 1), span("quick", 1, 2), span("slow", 1, 5), span("last", 5, 6)
    assert critical(waterfall(*steps, end=6)) == ["first", "slow", "last"]
    assert not waterfall(steps[0], steps[2], steps[3], end=6).has_critical_path


def test_the_loser_of_a_race_is_not_on_the_critical_path():
    steps = span("won", 0, 1), span("lost", 0, 2, status="cancelled", kind="wait"), span("next", 1, 1.9)
    assert critical(waterfall(*steps, end=2)) == ["won", "next"]


def test_a_child_that_outlives_its_parent_and_its_run_is_drawn_whole_and_is_critical():
    steps = span("root", 0, 2), span("late", 1, 8, "root"), span("early", -2, 1.5, "root"), span("other", 0, 3)
    drawn = waterfall(*steps, end=3)
    assert names(drawn) == ["root", " early", " late", "other"]
    assert critical(drawn) == ["root", "late"]
    assert bars(drawn.rows[3])[0] == ("work completed", 30, 70)


def test_orphans_and_cycles_go_to_the_top_in_any_order():
    steps = [span("tail", 0, 1, "b"), span("a", 1, 2, "b"), span("b", 2, 3, "a"), span("self", 3, 4, "self")]
    for order in itertools.permutations([*steps, span("orphan", 4, 5, "gone")]):
        assert names(waterfall(*order, end=5)) == ["a", " b", "  tail", "self", "orphan"]


def word(number):
    return "".join(chr(ord("g") + int(digit)) for digit in str(number))


SHAPES = {
    "repeated": lambda n: span(str(n), n, n + 1, name="item"),
    "numbered": lambda n: span(str(n), 0, n % 97, name=f"item-{n}"),
    "distinct": lambda n: span(str(n), n, n + 1, name=word(n)),
    "deep": lambda n: span(str(n), n, 10_000, str(n - 1), name=word(n)),
    "bushy": lambda n: span(str(n), n, n + 1, str(n // 5), name=word(n)),
    "retried": lambda n: span("one", n, n + 1, number=n + 1),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_huge_run_draws_few_rows_and_every_step_can_be_reached(shape):
    attempts = [SHAPES[shape](n) for n in range(10_000)]
    drawn = waterfall(*attempts, end=10_000)
    assert 20 < len(drawn.rows) <= MOST_LINES + 1
    assert sum(len(row.bars) for row in drawn.rows) < 2_000

    lines = [drawn.rows[0].line]
    for line in lines:
        lines += line.children
    drawn = waterfall(*attempts, end=10_000, opened={line.id for line in lines if line.children})
    leaves = [row.line.attempt or row.line.step.latest for row in drawn.rows if row.line.step]
    assert set(leaves) == set(attempts)
    assert max(row.level for row in drawn.rows) < 2 * DEEPEST


def test_repeated_steps_fold_into_a_group_that_counts_them_and_their_errors():
    loop = [span(f"mail-{n}", n, n + 1, status="failed" if n == 250 else "completed") for n in range(1, 401)]
    steps = [span("load", 0, 1), *loop, span("report", 401, 402)]
    drawn = waterfall(*steps, end=402)
    group = drawn.rows[2]
    assert names(drawn) == ["load", "mail-*", "report"]
    assert (group.badge, group.status, group.line.errors_inside) == ("400 steps", "failed", 1)
    assert [style for style, *_ in bars(group)] == ["work completed", "work failed"]
    assert "  mail-250" in names(waterfall(*steps, end=402, shown=[("mail-250", 0)]))
    assert names(waterfall(*steps, end=402, find="L-40")) == ["mail-40", "mail-400"]
    assert len(waterfall(*steps[:200], end=402).rows) == 201


_times = st.none() | st.floats(-DAY, 400 * DAY).map(lambda seconds: round(seconds, 6))  # as they are stored
_keys = st.sampled_from("abcdefgh")


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(
    st.dictionaries(_keys, st.tuples(_times, _times, _times, _times, st.sampled_from(["run", "sleep"]), _keys)),
    st.none() | st.tuples(st.floats(-1e9, 1e11), st.floats(-1e9, 1e11)),
    st.sampled_from(["completed", "running"]),
    st.floats(0, 400 * DAY),
)
def test_whatever_the_times_each_step_has_one_row_and_every_mark_lies_on_the_axis(steps, zoom, status, end):
    attempts = [
        attempt(key, *times, kind=kind, wake=wake, parent=parent) for key, (*times, wake, kind, parent) in steps.items()
    ]
    drawn = waterfall(*attempts, end=end, status=status, zoom=zoom)
    assert sorted(name.strip() for name in names(drawn)) == sorted(steps)
    marks = [*drawn.ticks, *drawn.folds, *drawn.now, *(bar for row in drawn.rows for bar in row.bars)]
    assert all(0 <= mark.left <= mark.left + mark.width <= 100.01 for mark in marks)
    assert len(drawn.ticks) <= 20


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
