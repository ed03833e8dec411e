"""Insights."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from bench.limits.user import Refused, User


def _query(user: User, sql: str) -> list[list[Any]]:
    result = user.call("/api/insights", {"sql": sql})
    if result["truncated"]:
        raise Refused(result["notice"])
    return result["rows"]


def query_length(user: User, size: int) -> None:
    assert _query(user, f"SELECT 1 WHERE 7 IN ({'1234567,' * (size // 8 - 4)}7)".ljust(size)) == [[1]]


def query_rows(user: User, size: int) -> None:
    assert len(_query(user, f"SELECT n, md5(n::text) FROM generate_series(1, {size}) n")) == size


def cell_length(user: User, size: int) -> None:
    assert _query(user, f"SELECT repeat('x', {size})") == [["x" * size]]


def result_length(user: User, size: int) -> None:
    assert len(_query(user, f"SELECT repeat('x', 10000) FROM generate_series(1, {size // 10_000})")) == size // 10_000


def query_seconds(user: User, size: int) -> None:
    _query(user, f"SELECT pg_sleep({size} - 0.5)")


def query_files(user: User, size: int) -> None:
    rows = f"SELECT repeat('x', 980) || n AS a FROM generate_series(1, 1000) n, generate_series(1, {size}) m"
    assert _query(user, f"WITH wide AS MATERIALIZED ({rows}) SELECT count(*) FROM wide") == [[size * 1_000]]


def query_memory(user: User, size: int) -> None:
    """It sleeps so that the meter sees its process."""
    held = "cardinality(array_agg(repeat('x', 999990) || n)), pg_sleep(0.5)"
    assert _query(user, f"SELECT {held} FROM generate_series(1, {size // 2}) n")[0][0] == size // 2


def queries_at_once(user: User, size: int) -> None:
    with ThreadPoolExecutor(size) as threads:
        list(threads.map(_query, [user] * size, ["SELECT pg_sleep(6)"] * size))
