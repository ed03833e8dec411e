"""Runs from elsewhere, posted or in files."""

import gzip
import json
import time

from bench.limits.user import Refused, User, numbers, order


def _export_spans(user: User, spans: list[str], size: int = 0, service: str = "shop", packed: bool = False) -> None:
    resource = json.dumps({"attributes": [{"key": "service.name", "value": {"stringValue": service}}]})
    body = f'{{"resourceSpans":[{{"resource":{resource},"scopeSpans":[{{"spans":[{",".join(spans)}]}}]}}]}}'.ljust(size)
    headers = {"authorization": "Bearer test", "content-encoding": "gzip" if packed else "identity"}
    if answer := user.call("/v1/traces", gzip.compress(body.encode(), 1) if packed else body, headers=headers):
        raise Refused(json.dumps(answer))


def _spans(number: int, each: int = 16) -> list[str]:
    """Of 2 KiB each, in traces of `each`."""
    first, now = next(numbers) * 10**6, time.time_ns()
    attributes = [{"key": f"db.field{key}", "value": {"stringValue": "v" * 120}} for key in range(10)]
    shared = json.dumps({"name": "query", "startTimeUnixNano": now, "endTimeUnixNano": now, "attributes": attributes})
    ids = '{{"traceId":"{:032x}","spanId":"{:016x}","parentSpanId":"0000000000000001",'.format
    return [ids(first + place // each, place % each + 1) + shared[1:] for place in range(number)]


def trace_bytes(user: User, size: int) -> None:
    _export_spans(user, _spans(size // 2_048), size, packed=True)


def resource_bytes(user: User, size: int) -> None:
    _export_spans(user, _spans(16), service="s" * (size - len('{"service.name":""}')))


def attribute_depth(user: User, size: int) -> None:
    value = '{"arrayValue":{"values":[' * size + '{"intValue":1}' + "]}}" * size
    _export_spans(user, [_spans(1)[0].replace('"attributes": [', f'"attributes": [{{"key":"a","value":{value}}},')])


def trace_spans(user: User, size: int) -> None:
    _open_only_run(user, f'{{"resourceSpans":[{{"scopeSpans":[{{"spans":[{",".join(_spans(size, size))}]}}]}}]}}')


def _report(size: int) -> str:
    """A run in Stepwell's own JSON, of exactly `size` bytes with its line break."""
    each = min(size - 200, 100_000)
    step = '{{"name":"step-{}","status":"completed","output":{}}}'.format
    done = ",".join(step(number, order(each - 60)) for number in range((size - 200) // each))
    return f'{{"id":{next(numbers)},"function":"report","status":"completed","steps":[{done}]'.ljust(size - 2) + "}\n"


def _reports(size: int) -> str:
    each = 64 * 2**10
    return "".join(_report(each) for _ in range(size // each)).ljust(size)


def posted_bytes(user: User, size: int) -> None:
    assert len(user.call("/api/runs", _reports(size))["run_ids"]) == size // 2**16


def _upload(user: User, *texts: str) -> str:
    """The address of the list of their runs."""
    files = [("files", (f"runs-{number}.json", text)) for number, text in enumerate(texts)]
    return user.submit("runs/import/", files=files)


def upload_bytes(user: User, size: int) -> None:
    _upload(user, _reports(size))


def upload_files(user: User, size: int) -> None:
    _upload(user, *(_report(1_000) for _ in range(size)))


def line_bytes(user: User, size: int) -> None:
    _upload(user, _report(size))


def _open_only_run(user: User, text: str) -> None:
    (run,) = user.call(f"/api/runs?{_upload(user, text).partition('?')[2]}")["items"]
    user.page(f"runs/{run['run_id']}/")


def reported_steps(user: User, size: int) -> None:
    done = [{"name": f"step-{number}", "status": "completed", "output": {"n": number}} for number in range(size)]
    _open_only_run(user, json.dumps({"id": next(numbers), "function": "report", "status": "completed", "steps": done}))


def jaeger_spans(user: User, size: int) -> None:
    now, root = time.time_ns() // 1_000, [{"refType": "CHILD_OF", "spanID": f"{1:016x}"}]
    shared = {"operationName": "query", "startTime": now, "duration": 900, "processID": "p1"}
    spans = [{"spanID": f"{place + 1:016x}", "references": root if place else [], **shared} for place in range(size)]
    trace = {"traceID": f"{next(numbers):032x}", "spans": spans, "processes": {"p1": {"serviceName": "shop"}}}
    _open_only_run(user, json.dumps({"data": [trace]}))


def history_events(user: User, size: int) -> None:
    kinds = [("workflowExecutionStarted", {"workflowType": {"name": "Order"}, "workflowId": f"o-{next(numbers)}"})]
    while len(kinds) < size:
        scheduled = {"scheduledEventId": len(kinds) + 1}
        kinds += [
            ("activityTaskScheduled", {"activityType": {"name": "charge"}, "input": [{"id": len(kinds)}]}),
            ("activityTaskStarted", scheduled | {"attempt": 1}),
            ("activityTaskCompleted", scheduled | {"result": [{"ok": True}]}),
        ]
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    events = [
        {"eventId": number, "eventTime": now, f"{kind}EventAttributes": attributes}
        for number, (kind, attributes) in enumerate(kinds, 1)
    ]
    _open_only_run(user, json.dumps({"events": events}))
