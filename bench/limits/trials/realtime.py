"""Publishing, and tokens."""

from typing import Any

from bench.limits.user import User, order


def _publish(user: User, body: str, topic: str = "status", **options: Any) -> None:
    user.call("/v1/realtime/publish", body, params={"channel": "orders", "topic": topic}, **options)


def realtime_bytes(user: User, size: int) -> None:
    _publish(user, order(size))


def stream_bytes(user: User, size: int) -> None:
    _publish(user, "x" * size, headers={"content-type": "text/stream"})


def topic_name(user: User, size: int) -> None:
    _publish(user, "{}", "t" * size)


def topics(user: User, size: int) -> None:
    user.call("/v1/realtime/token", [{"channel": "orders", "name": f"t{number}"} for number in range(size)])
