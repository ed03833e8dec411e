"""Lists, actions and settings."""

from functools import cache
from typing import Any

from bench.limits.user import User, numbers


@cache
def _run_ids(user: User) -> list[str]:
    runs = [{"id": next(numbers), "function": "listed", "status": "failed"} for _ in range(10_000)]
    return user.call("/api/runs", runs)["run_ids"]


def bulk_ids(user: User, size: int) -> None:
    ids = [*_run_ids(user), *(f"{number:026}" for number in range(size - 10_000))][:size]
    assert user.call("/api/bulk", {"action": "replay", "run_ids": ids, "dry_run": True})["total"] == size


def page_size(user: User, size: int) -> None:
    _run_ids(user)
    assert len(user.call("/api/runs", params={"limit": size})["items"]) == size


def search_length(user: User, size: int) -> None:
    user.call("/api/events", params={"q": " and ".join(["id = 1"] * (size // 11)).ljust(size, "0")})


def _draft(user: User, **choices: Any) -> None:
    user.call("/api/bulk", {"action": "replay", "filter": {"status": "cancelled"}, "dry_run": True, **choices})


def reason_length(user: User, size: int) -> None:
    _draft(user, reason="r" * size)


def canary_runs(user: User, size: int) -> None:
    _draft(user, canary=size)


def retention_days(user: User, size: int) -> None:
    assert user.accepted(user.server.http.put("/api/retention", json={"days": size, "confirm": True})).json()["days"]


def channels(user: User, size: int) -> None:
    for _ in range(size - user.page("settings/channels/").count("/test/")):
        user.submit("settings/channels/new/", {"name": f"Team {next(numbers)}", "url": f"{user.app.url}/alerts"})


def alert_rules(user: User, size: int) -> None:
    for _ in range(size - len(user.call("/api/alert-rules")["items"])):
        user.call("/api/alert-rules", {"kind": "backlog", "threshold": 10**6 + next(numbers)})
    user.page("alerts/")
