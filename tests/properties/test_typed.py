"""What people type: searches, filters, cursors, durations, schedules, expressions and SQL."""

import base64
import json
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any
from urllib.parse import urlencode

import pytest
from django.core.exceptions import ValidationError
from django.http import QueryDict
from django.test import Client
from hypothesis import example
from hypothesis import strategies as st

from engine.durations import MAX_DURATION, parse_deadline, parse_duration
from engine.expressions import ExpressionError, compile_expression
from events.payloads import storable
from events.search import read_search
from insights.charts.choices import Choice
from insights.queries.errors import QueryError
from runs.cron import clock_change, in_words, ticks_after
from runs.filters import RunFilter
from tests.properties.inputs import DURATIONS, SHORT, STRINGS, TIMES, for_any, mutants, phrases
from tests.support.engine import ran
from tests.support.queries import as_owner, rows_of
from ui.filters import DurationFilter, InvalidFilter
from ui.paging import read_cursor, write_cursor
from ui.periods import EARLIEST, LATEST, MINUTE, Window

NOW = datetime(2026, 3, 28, 12, tzinfo=UTC)  # the day before Europe's clocks go forward
SEARCHES = st.builds(
    "{}{}{}".format,
    phrases("a", ".b", "[0]", "[*]", "[999999999]", '."c d"', "['e']", "event.data", '""', "$", most=3),
    st.sampled_from([" = ", "=", "==", " > ", "<=", " != ", " ", ""]),
    phrases("1", "-0.5", "1e999", "true", '"', "'", " and a = ", "\\u0000", "\\ud83d", *SHORT, most=4),
)


@for_any(200, SEARCHES)
def test_a_search_is_refused_or_is_a_path_that_postgresql_takes(transactional_db, text):
    with suppress(ValidationError):
        search = read_search(text)
        for term in (term for reading in search.readings for term in reading):
            as_owner("SELECT %s::jsonpath, %s::jsonb[], %s::text[]", term.json_path, list(term.values), search.ids)


@for_any(60, phrases(*SHORT, most=3), phrases(*SHORT, most=3))
def test_a_quoted_key_and_value_find_their_payload(transactional_db, key, value):
    key, value = storable(key), storable(value)
    (term,) = read_search(f"{json.dumps(key)} = {json.dumps(value)}").readings[0]
    found = as_owner("SELECT %s::jsonb @? %s::jsonpath", json.dumps({key: value}), term.json_path)
    assert found == [(True,)]


CURSORS = mutants(["-queued_at", "2026-03-12T14:05:00Z", "A"], ["-received_at", "2026-03-12T14:05:00Z", "A"], [1, "a"])
VALUES = st.sampled_from([*STRINGS, *DURATIONS, "failed", "all", "99999d", "0m", "999999999d", "slowest", "step"])
PARAMETERS = st.one_of(
    st.tuples(st.sampled_from([*RunFilter.base_filters, "name", "webhook", "state", "limit", "cursor"]), VALUES),
    st.tuples(st.sampled_from(["since", "until"]), st.sampled_from(TIMES)),
    st.tuples(st.just("q"), SEARCHES),
    st.tuples(st.just("cursor"), CURSORS.map(lambda text: base64.urlsafe_b64encode(text.encode()))),
)
LISTS = [
    *(f"/api/{name}" for name in ("runs", "runs/ledger", "events", "events/names", "functions", "errors", "audit")),
    *("/v1/events", "/env/dev/", "/env/dev/runs/", "/env/dev/events/", "/env/dev/errors/", "/env/dev/functions/"),
]


RANGES = st.tuples(
    st.just("last"), st.sampled_from([f"{n}{unit}" for n in (0, 99_999, 10**7, 10**15) for unit in "mhd"])
)


@for_any(100, st.lists(PARAMETERS | RANGES, min_size=1, max_size=2))
def test_a_filter_is_refused_or_is_a_query_that_postgresql_takes(environment, parameters):
    with suppress(InvalidFilter):
        query = QueryDict(urlencode(parameters, errors="surrogatepass"))
        assert not RunFilter(query, environment).matches().exists()


def test_a_list_answers_or_refuses_its_filters(engine):
    engine.fail(engine.start({"a": 1}))

    @for_any(40, st.sampled_from(LISTS), st.lists(PARAMETERS, min_size=1, max_size=2))
    def check(path, parameters):
        assert Client().get(f"{path}?{urlencode(parameters, errors='surrogatepass')}").status_code in (200, 400, 404)

    check()


def test_a_waterfall_is_drawn_or_refuses_its_view(engine):
    call = engine.start()
    engine.fail(*engine.answer(call, [ran("a")]))
    names = st.sampled_from(["scale", "find", "open", "focus", "step", "attempt", "tab"])
    moments = st.sampled_from(["0", "1", "-1", "5e-324", "1e308", "-1e308", "1e18", "NaN"])
    zooms = st.just({}) | st.fixed_dictionaries({"since": moments, "until": moments})

    @for_any(10, zooms, st.dictionaries(names, VALUES, max_size=2))
    def check(zoom, others):
        query = urlencode(zoom | others, errors="surrogatepass")
        assert Client().get(f"/env/dev/runs/{call.run_id}/?{query}").status_code in (200, 400, 404)

    check()


@for_any(60, st.lists(st.tuples(st.sampled_from(["view", "label", "split", "value"]), VALUES | st.just("bar"))))
def test_a_charts_choice_reads_back_from_its_link(parameters):
    choice = Choice.read(QueryDict(urlencode([pair for pair in parameters if pair[1]], errors="surrogatepass")))
    assert Choice.read(QueryDict(choice.query)) == choice
    assert len(choice.values) <= 6


@for_any(100, CURSORS)
@example('["-queued_at", ' + "[" * 5_000)
def test_a_cursor_is_stale_or_holds_what_was_written(text):
    with suppress(InvalidFilter):
        position = read_cursor(base64.urlsafe_b64encode(text.encode()).decode(), tuple[str, Any, str])
        assert read_cursor(write_cursor(position), tuple[str, Any, str]) == position


MOMENTS = st.datetimes(EARLIEST.replace(tzinfo=None), LATEST.replace(tzinfo=None), timezones=st.just(UTC))


@for_any(100, MOMENTS, st.timedeltas(timedelta(microseconds=1), LATEST - EARLIEST))
def test_periods_cover_their_range_and_are_few(since, length):
    until = since + min(length, LATEST - since + MINUTE)
    window = Window.around(since, until, NOW, MINUTE)
    assert window.since <= since < until <= window.start_of(window.count) == window.until
    assert window.count <= 122
    assert window.before.until == window.since


UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}


@for_any(60, st.lists(st.tuples(st.integers(0, 999), st.sampled_from(list(UNITS))), max_size=4))
def test_a_duration_is_the_sum_of_its_parts(parts):
    seconds = parse_duration("".join(f"{count}{unit}" for count, unit in parts)).total_seconds()
    assert seconds == pytest.approx(sum(count * UNITS[unit] for count, unit in parts), abs=1e-5)


@for_any(100, phrases(*UNITS, "1", "999999999", ".", ".5", " ", "H", "-", *DURATIONS, *SHORT, most=4))
def test_a_duration_in_a_filter_is_refused_or_is_the_engines(text):
    try:
        milliseconds = DurationFilter.field_class().to_python(text)
    except ValidationError:
        return
    if milliseconds is None:
        assert not text.strip()
    elif milliseconds < MAX_DURATION.total_seconds() * 1000:
        assert milliseconds == parse_duration("".join(text.lower().split())) / timedelta(milliseconds=1)


@for_any(200, phrases(*UNITS, "µs", "1", ".", "-", "+", ":", " ", "T", "Jan ", *DURATIONS, *TIMES, *SHORT, most=4))
def test_a_deadline_is_an_instant_or_an_error_that_quotes_it(text):
    with suppress(ValueError):
        assert timedelta(0) <= parse_duration(text) <= MAX_DURATION
    try:
        outcome = parse_deadline(text, NOW)
    except ValueError as error:
        outcome = str(error)
    assert "out of range" in outcome or "neither" in outcome if isinstance(outcome, str) else outcome.tzinfo == UTC


ODD_FIELDS = phrases(*"*?/-,#0127LW", "31", "60", "mon", "FEB", "²", "٣", "9" * 30, most=4)
ZONES = ["", "TZ=Europe/Paris ", "CRON_TZ=Australia/Lord_Howe ", "TZ= ", "TZ=Europe ", "TZ=../a ", "TZ=\0 ", "TZ=é "]


@for_any(200, st.sampled_from(ZONES), st.integers(0, 4), ODD_FIELDS, st.sampled_from(["* * * * *", "30 2 29 3 0"]))
def test_a_schedule_is_refused_or_its_ticks_rise(zone, place, field, usual):
    cron = zone + " ".join(field if number == place else other for number, other in enumerate(usual.split()))
    assert in_words(cron)
    try:
        ticks = ticks_after(cron, NOW)
    except ValueError as error:
        assert f"the cron schedule `{cron}`" in str(error)  # noqa: PT017
        return
    first = list(islice(ticks, 3))
    assert [NOW, *first] == sorted({NOW, *first})
    assert all(clock_change(cron, tick) != "" for tick in first)


@for_any(40, st.integers(0, 59), st.integers(1, 30), st.sets(st.integers(0, 23), min_size=1))
def test_ticks_are_the_minutes_that_the_fields_name(start, step, hours):
    minutes = (NOW + number * MINUTE for number in range(1, 1_441))
    due = [one for one in minutes if one.hour in hours and one.minute in range(start, 60, step)]
    assert list(islice(ticks_after(f"{start}/{step} {','.join(map(str, hours))} * * *", NOW), len(due))) == due


OPERANDS = ["event.a", "event.b", "1", "-9223372036854775808", "0x1F", "1u", "1e999", "0.0", "null", "b'a'", "'1h'"]
LITERALS = [r"'\ud83d'", r"'\U00110000'", r"'\777'", r"'\x00'", r"r'(\'", "'''a'''", "9" * 5_000]
FORMS = [
    *(f"({{}} {operator} {{}})" for operator in ("+", "-", "*", "/", "%", "==", "<", "in", "&&", "||")),
    *("{}[{}]", "[{}, {}]", "{{{}: {}}}", "{}.map(x, {})", "{}.matches({})", "(true ? {} : -{})", "has({}.a) || !{}"),
    *(f"{name}({{}})" for name in ("int", "double", "string", "size", "timestamp", "duration", "json_parse")),
]
EXPRESSIONS = st.recursive(
    st.sampled_from([*OPERANDS, *LITERALS]), lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner)
)


@for_any(100, EXPRESSIONS)
def test_a_well_formed_expression_gives_a_value_or_an_expression_error(source):
    with suppress(ExpressionError):
        expression = compile_expression(source)
        assert isinstance(
            expression.evaluate({"a": [1, "a"], "b": {"a": 2**63}}), None | int | float | str | list | dict
        )


PADDING = phrases(";", " ", "\n", "\f", "-- a; 😀\n", "/* ; /* é */ */", most=4)
QUOTED = {"';'": ";", "$a$;'$a$": ";'", r"E'\';'": "';", "'😀--'": "😀--", "'%s'": "%s"}


@for_any(10, PADDING, st.sampled_from(list(QUOTED)), PADDING, st.sampled_from(["", "-- end"]))
def test_one_query_runs_whatever_comments_and_semicolons_surround_it(environment, before, literal, after, last):
    assert [list(row) for row in rows_of(environment, f"{before}SELECT {literal}{after}{last}")] == [[QUOTED[literal]]]


@for_any(15, phrases("SELECT 1", "TABLE events", " AS a", *";()'\",", "/*", "--", "\n", "$1", "$$", "\0", "é", most=5))
def test_any_other_sql_gives_rows_or_an_error_placed_in_its_text(environment, text):
    try:
        assert len(rows_of(environment, text)) <= 1
    except QueryError as error:
        assert error.status == 400  # noqa: PT017
        assert (error.position or 1) <= len(text) + 1  # noqa: PT017
