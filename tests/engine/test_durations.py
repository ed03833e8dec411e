from datetime import UTC, datetime, timedelta, timezone

import pytest

from engine.durations import parse_deadline, parse_duration

NOON = datetime(2030, 1, 31, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", timedelta()),
        ("0", timedelta()),
        ("2000ns", timedelta(microseconds=2)),
        ("1us1µs1μs", timedelta(microseconds=3)),
        ("1m1ms", timedelta(minutes=1, milliseconds=1)),
        (".5s", timedelta(milliseconds=500)),
        ("1.5h", timedelta(minutes=90)),
        ("1w2d3h", timedelta(days=9, hours=3)),
        ("15000w", timedelta(weeks=15000)),
    ],
)
def test_durations(text, expected):
    assert parse_duration(text) == expected


@pytest.mark.parametrize(
    "text", ["soon", "5", "h", ".s", "1y", "1mm", "1H", "-1s", "1h 5m", "1s\n", "1.2.3s", "1e3s", "٣s", "1" * 9999]
)
def test_junk_is_not_a_duration(text):
    with pytest.raises(ValueError, match="is not a duration") as refusal:
        parse_duration(text)
    assert len(str(refusal.value)) < 120


@pytest.mark.parametrize("text", ["16000w", "9" * 20 + "h", "9" * 400 + "s"])
def test_overflowing_durations_are_refused(text):
    with pytest.raises(ValueError, match="too long"):
        parse_duration(text)


@pytest.mark.parametrize(
    ("text", "after_noon"),
    [
        ("", timedelta()),
        ("1d", timedelta(hours=24)),
        ("2030-01-31T13:00:00Z", timedelta(hours=1)),
        ("2030-01-31t11:00:00z", timedelta(hours=-1)),
        ("2030-01-31T14:00:00+02:00", timedelta()),
        ("-1m", timedelta(minutes=-1)),
        ("2030-02-01", timedelta(hours=12)),
        ("2030-01-31T13:00:00", timedelta(hours=1)),
        ("Thu, 31 Jan 2030 08:00:00 EST", timedelta(hours=1)),
        ("2030-01-31T12:00:00.123456789Z", timedelta(microseconds=123456)),
    ],
)
def test_deadlines_come_out_in_utc(text, after_noon):
    deadline = parse_deadline(text, NOON.astimezone(timezone(timedelta(hours=9))))
    assert deadline == NOON + after_noon
    assert deadline.tzinfo is UTC


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tomorrow", "neither"),
        ("1000", "neither"),
        ("2030-02-31T12:00:00Z", "out of range"),
        ("9999-12-31T23:59:59-01:00", "out of range"),
        ("16000w", "out of range"),
    ],
)
def test_bad_deadlines_are_refused(text, message):
    with pytest.raises(ValueError, match=message):
        parse_deadline(text, NOON)
