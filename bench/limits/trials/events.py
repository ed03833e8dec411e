"""The event API and webhooks."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from bench.limits.user import Refused, User, numbers, order


@contextmanager
def _all_or_nothing(user: User) -> Iterator[None]:
    newest = user.newest_event()
    try:
        yield
    except Refused:
        assert user.newest_event() == newest, "part of a refused request was stored"
        raise


def _event(data: str, name: str = "sized") -> str:
    return f'{{"name":"{name}","data":{data}}}'


def _send(user: User, data: str, events: int = 1, name: str = "sized", padded_to: int = 0) -> None:
    with _all_or_nothing(user):
        ids = user.call("/e/test", f"[{','.join([_event(data, name)] * events)}]".ljust(padded_to))["ids"]
    assert len(ids) == events
    assert user.server.routed(ids[-1])["data"] == json.loads(data)


def event_bytes(user: User, size: int) -> None:
    _send(user, order(size))


def numbers_bytes(user: User, size: int) -> None:
    _send(user, f'{{"readings":[{"0.25," * (size // 5 - 4)}0]'.ljust(size - 1) + "}")


def event_name(user: User, size: int) -> None:
    _send(user, "{}", name="n" * size)


def events(user: User, size: int) -> None:
    _send(user, '{"id":1}', size)


def request_bytes(user: User, size: int) -> None:
    each = 16 * 2**10
    _send(user, order(each - 30), size // each, padded_to=size)


def json_depth(user: User, size: int) -> None:
    inner = size - 2  # the list of events, and the event
    _send(user, '{"a":' * inner + "1" + "}" * inner)


def integer_digits(user: User, size: int) -> None:
    _send(user, f'{{"n":{"9" * size}}}')


def sessions(user: User, size: int) -> None:
    user.call("/e/test", {"name": "sized", "meta": {"sessions": {f"s{number}": "a" for number in range(size)}}})


def _deliver(user: User, body: str, id_path: str) -> Any:
    hook = {"label": f"Hook {next(numbers)}", "event_name": "sized", "id_path": id_path}
    url = user.call("/api/webhooks", hook)["url"]
    with _all_or_nothing(user):
        (event_id,) = user.call(url, body)["ids"]
    return user.server.routed(event_id)["data"]


def webhook_bytes(user: User, size: int) -> None:
    assert _deliver(user, order(size), "lines.0.sku") == json.loads(order(size))


def webhook_list_bytes(user: User, size: int) -> None:
    readings = f"[{'7,' * (size // 2 - 6)}7]"
    assert _deliver(user, readings, "0") == {"body": json.loads(readings)}
