"""Each trial asks for something of a given size, and checks that it was done in full. Otherwise it raises `Refused`."""

import gzip
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

from bench.limits.user import Refused, User, order

_numbers = count(1)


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


def webhook_bytes(user: User, size: int) -> None:
    url = user.call("/api/webhooks", {"label": f"Hook {next(_numbers)}", "event_name": "sized"})["url"]
    with _all_or_nothing(user):
        (event_id,) = user.call(url, order(size))["ids"]
    assert user.server.routed(event_id)["data"] == json.loads(order(size))


def invocation_bytes(user: User, size: int) -> None:
    user.script = lambda _: (200, "done")
    user.register()
    assert user.server.run_of(user.call("/api/functions/work/invoke", order(size))["event_id"], "completed")


def triggers(user: User, size: int) -> None:
    user.register(triggers=[{"event": f"go-{number}"} for number in range(size)])


def cancel_rules(user: User, size: int) -> None:
    user.run(lambda _: (200, None), cancel=[{"event": f"stop-{number}"} for number in range(size)])


def answer_bytes(user: User, size: int) -> None:
    assert user.run(lambda _: (200, order(size).encode()))["output"] == json.loads(order(size))


def _after(user: User, *operations: dict[str, Any]) -> dict[str, Any]:
    """A run that reports these in one answer."""
    return user.run(lambda saved: (200, None) if saved else (206, operations))


def gateway_bytes(user: User, size: int) -> None:
    user.download = order(size).encode()
    run = _after(user, {"id": "a", "op": "AIGateway", "opts": {"url": f"{user.app.url}/download", "body": {}}})
    if error := run["steps"][0]["error"]:
        raise Refused(json.dumps(error))
    assert run["steps"][0]["output"] == json.loads(order(size))


def _steps(user: User, sizes: list[int]) -> None:
    def script(saved: int) -> tuple[int, Any]:
        if saved == len(sizes):
            return 200, None
        return 206, f'[{{"id":"step-{saved}","op":"StepRun","data":{order(sizes[saved])}}}]'.encode()

    assert [step["status"] for step in user.run(script)["steps"]] == ["completed"] * len(sizes)


def output_bytes(user: User, size: int) -> None:
    _steps(user, [size])


def steps(user: User, size: int) -> None:
    _steps(user, [100] * size)


def state_bytes(user: User, size: int) -> None:
    _steps(user, [size // 10] * 9 + [size - size // 10 * 9])


def sleep_days(user: User, size: int) -> None:
    assert _after(user, {"id": "a", "op": "Sleep", "name": f"{size}d"})["status"] == "sleeping"


def _attach(user: User, sizes: list[int]) -> None:
    run_id = user.run(lambda _: (200, None))["run_id"]
    updates = [{"kind": f"k{number}", "values": {"a": "x" * (size - 8)}} for number, size in enumerate(sizes)]
    user.call(f"/v1/runs/{run_id}/metadata", {"metadata": updates})


def metadata_bytes(user: User, size: int) -> None:
    _attach(user, [size])


def metadata_updates(user: User, size: int) -> None:
    _attach(user, [100] * size)


def run_metadata_bytes(user: User, size: int) -> None:
    _attach(user, [size // 20] * 20)


def defers(user: User, size: int) -> None:
    deferred = [{"id": f"d{number}", "op": "DeferAdd", "opts": {"fn_slug": "shop-later"}} for number in range(size)]
    run = _after(user, *deferred, {"id": "a", "op": "StepRun"})
    if warnings := user.call(f"/api/runs/{run['run_id']}/export").get("metadata"):
        raise Refused(json.dumps(warnings))


def _trigger_on(user: User, condition: str, data: Any = None) -> None:
    user.run(lambda _: (200, None), data=data, triggers=[{"event": "go", "expression": condition}])


def expression_length(user: User, size: int) -> None:
    _trigger_on(user, " && ".join(["event.name != 'other'"] * (size // 25)).ljust(size))


def expression_depth(user: User, size: int) -> None:
    _trigger_on(user, "!" * (size - 1) + ("true" if size % 2 else "false"))


def expression_steps(user: User, size: int) -> None:
    _trigger_on(user, "!(1 in event.data.ids)", {"ids": [0] * size})


def pattern_length(user: User, size: int) -> None:
    _trigger_on(user, f"event.name.matches('{'go|'.ljust(size, 'a')}')")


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
    sql = f"SELECT cardinality(array_agg(repeat('x', 999990) || n)) FROM generate_series(1, {size // 2}) n"
    assert _query(user, sql) == [[size // 2]]


def _export_spans(user: User, spans: list[str], size: int = 0, service: str = "shop", packed: bool = False) -> None:
    resource = json.dumps({"attributes": [{"key": "service.name", "value": {"stringValue": service}}]})
    body = f'{{"resourceSpans":[{{"resource":{resource},"scopeSpans":[{{"spans":[{",".join(spans)}]}}]}}]}}'.ljust(size)
    headers = {"authorization": "Bearer test", "content-encoding": "gzip" if packed else "identity"}
    assert user.call("/v1/traces", gzip.compress(body.encode(), 1) if packed else body, headers=headers) == {}


def _spans(number: int) -> list[str]:
    """Of 2 KiB each, in traces of 16."""
    first, now = next(_numbers) * 10**6, time.time_ns()
    attributes = [{"key": f"db.field{key}", "value": {"stringValue": "v" * 120}} for key in range(10)]
    shared = json.dumps({"name": "query", "startTimeUnixNano": now, "endTimeUnixNano": now, "attributes": attributes})
    ids = '{{"traceId":"{:032x}","spanId":"{:016x}","parentSpanId":"0000000000000001",'.format
    return [ids(first + place // 16, place % 16 + 1) + shared[1:] for place in range(number)]


def trace_bytes(user: User, size: int) -> None:
    _export_spans(user, _spans(size // 2_048), size, packed=True)


def resource_bytes(user: User, size: int) -> None:
    _export_spans(user, _spans(16), service="s" * (size - len('{"service.name":""}')))


def _report(size: int) -> str:
    """A run in Stepwell's own JSON, of exactly `size` bytes with its line break."""
    each = min(size - 200, 100_000)
    step = '{{"name":"step-{}","status":"completed","output":{}}}'.format
    done = ",".join(step(number, order(each - 60)) for number in range((size - 200) // each))
    return f'{{"id":{next(_numbers)},"function":"report","status":"completed","steps":[{done}]'.ljust(size - 2) + "}\n"


def _reports(size: int) -> str:
    each = 64 * 2**10
    return "".join(_report(each) for _ in range(size // each)).ljust(size)


def posted_bytes(user: User, size: int) -> None:
    assert len(user.call("/api/runs", _reports(size))["run_ids"]) == size // 2**16


def _upload(user: User, *texts: str) -> None:
    http, page = user.server.http, "/env/dev/runs/import/"
    http.get(page).raise_for_status()
    token = next(value for name, value in http.cookies.items() if name.endswith("csrf"))
    files = [("files", (f"runs-{number}.json", text)) for number, text in enumerate(texts)]
    assert user.accepted(http.post(page, files=files, data={"csrfmiddlewaretoken": token})).is_redirect


def upload_bytes(user: User, size: int) -> None:
    _upload(user, _reports(size))


def upload_files(user: User, size: int) -> None:
    _upload(user, *(_report(1_000) for _ in range(size)))


def line_bytes(user: User, size: int) -> None:
    _upload(user, _report(size))


def bulk_ids(user: User, size: int) -> None:
    user.call(
        "/api/bulk", {"action": "cancel", "run_ids": [f"{number:026}" for number in range(size)], "dry_run": True}
    )


def page_size(user: User, size: int) -> None:
    user.call("/api/runs", params={"limit": size})


def search_length(user: User, size: int) -> None:
    user.call("/api/events", params={"q": " and ".join(["id = 1"] * (size // 11)).ljust(size, "0")})
