from datetime import timedelta

from tests.support.shortcuts import open_shortcut, until_open


def test_a_statement_that_fails_gives_none_and_the_next_one_runs(transactional_db):
    with open_shortcut() as (shortcut, run):
        assert run(shortcut.attempt((b"SELECT 1 / %(by)s", {"by": 0}))) is None
        assert run(shortcut.attempt((b"SELECT 1 / %(by)s", {"by": 1}))) == [(1,)]


def test_a_broken_connection_is_replaced_by_one_that_tells_the_time_in_utc(transactional_db, monkeypatch):
    monkeypatch.setenv("PGTZ", "Asia/Tokyo")
    with open_shortcut() as (shortcut, run):
        assert run(shortcut.attempt((b"SELECT pg_terminate_backend(pg_backend_pid())", {}))) is None
        run(until_open(shortcut))
        assert run(shortcut.attempt((b"SELECT now()", {})))[0][0].utcoffset() == timedelta(0)
