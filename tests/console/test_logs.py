import json
import logging
import sys

import pytest

from console import logs
from console.postgres.relay import LogRelay


def logged(monkeypatch, log_format, message, **extra):
    monkeypatch.setenv("STEPWELL_LOG_FORMAT", log_format)
    try:
        raise ValueError(message)
    except ValueError:
        record = logging.getLogger().makeRecord(
            "engine", logging.ERROR, "", 1, "%s", (message,), sys.exc_info(), extra=extra
        )
    return logs.formatter().format(record)


@pytest.mark.parametrize("log_format", ["text", "json"])
@pytest.mark.parametrize(
    "message",
    [
        "Internal Server Error: /e/s3cret",
        'POST "https://stepwell.example.com/hooks/s3cret" failed',
        "Cannot connect to redis://:s3cret@cache:6379/0",
        "postgresql://stepwell:s3cret@s3cret@db/stepwell",
        "host=db password='s3cret s3cret' user=stepwell",
        "Internal Server Error: /welcome/s3cret/",
        "/v1/realtime/connect?token=s3cret",
    ],
)
def test_secrets_are_masked_in_messages_and_tracebacks(monkeypatch, log_format, message):
    line = logged(monkeypatch, log_format, message, request=message)
    assert "s3cret" not in line
    assert line.count("***") == 2


def test_an_entry_in_json_is_one_line_with_its_traceback(monkeypatch):
    line = logged(monkeypatch, "json", "two\nlines, a NUL \0 and half an emoji \ud83d")
    entry = json.loads(line.encode())
    assert "\n" not in line
    assert list(entry) == ["time", "level", "role", "pid", "logger", "message", "traceback"]
    assert entry["message"] == "two\nlines, a NUL \0 and half an emoji \ud83d"
    assert entry["traceback"].startswith("Traceback")


def test_a_line_break_in_a_message_cannot_forge_a_line_of_text(monkeypatch):
    assert logged(monkeypatch, "text", "a\n12:00:00 INFO b").splitlines()[0].endswith(r"ERROR a\n12:00:00 INFO b")


def test_postgresqls_new_entries_are_passed_on_once_even_after_a_trim(tmp_path, caplog):
    file, prefix = tmp_path / "postgres.log", "2027-01-02 03:04:05.678 UTC [12]"
    file.write_text(f"{prefix} LOG:  from an earlier start\n")
    follower = LogRelay(file)
    with file.open("a") as more:
        more.write(f"{prefix} ERROR:  first\n\tgoes on\n{prefix} LOG:  second\n")
    follower.relay()
    follower.relay()
    file.write_text(f"{prefix} PANIC:  third\n")
    follower.relay()
    assert [(record.levelname, record.getMessage()) for record in caplog.records] == [
        ("ERROR", "PostgreSQL: first\n\tgoes on"),
        ("INFO", "PostgreSQL: second"),
        ("CRITICAL", "PostgreSQL: third"),
    ]
