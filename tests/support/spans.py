"""Spans in OTLP's JSON, and everything that storing them leaves in the database."""

import json
from datetime import timedelta
from io import BytesIO
from unittest import mock

import pytest
from django.utils import timezone

from events.models import Event
from runs.models import App, Attempt, Failure, Function, Rollup, Run
from runs.rollups.compaction import compact
from sources.files.reading import read_file
from sources.traces import store

BEGAN_NS = (int(timezone.now().timestamp()) - 3600) * 10**9


def pairs(attributes):
    kinds = {str: "stringValue", int: "intValue", bool: "boolValue", float: "doubleValue"}
    return [{"key": key, "value": {kinds[type(value)]: value}} for key, value in attributes.items()]


def span(number, parent=0, start=0, end=None, *, trace=1, name=None, service="web", error=None, told=None, **fields):
    """One `resourceSpans` item. Times are in seconds, and `told` are its attributes."""
    exception = {"exception.type": "Boom", "exception.message": str(error), "exception.stacktrace": "Traceback\n  here"}
    failure = {"status": {"code": 2}, "events": [{"name": "exception", "attributes": pairs(exception)}]}
    one = {
        "traceId": f"{trace:032x}",
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": f"span {number}" if name is None else name,
        "startTimeUnixNano": str(BEGAN_NS + int(start * 10**9)),
        "endTimeUnixNano": str(BEGAN_NS + int((start + 1 if end is None else end) * 10**9)),
        "attributes": pairs(told or {}),
        **(failure if error else {}),
        **fields,
    }
    return {"resource": {"attributes": pairs({"service.name": service})}, "scopeSpans": [{"spans": [one]}]}


def published(number, parent, start, task="t1", **fields):
    told = {"celery.action": "apply_async", "messaging.message.id": task}
    return span(number, parent, start, start + 0.1, name="apply_async/charge", told=told, **fields)


def tried(number, parent, start, retries=0, state="SUCCESS", task="t1", **fields):
    told = {"celery.action": "run", "messaging.message.id": task, "celery.state": state}
    told |= {"celery.retries": retries} if retries else {}
    told |= {"celery.retry.reason": "Retry in 2s: TimeoutError('no answer')"} if state == "RETRY" else {}
    error = "declined" if state == "FAILURE" else None
    return span(number, parent, start, name="run/charge", service="worker", told=told, error=error, **fields)


def read_document(document):
    return [span for _, span in read_file(BytesIO(json.dumps(document).encode()), "spans.json", 2**30)]


def read(*spans):
    return read_document({"resourceSpans": spans})


def send(environment, *spans):
    store.store_spans(environment.id, read(*spans), pytest.fail)


def let_pass(**length):
    with mock.patch("django.utils.timezone.now", return_value=timezone.now() + timedelta(**length)):
        store.attend_to_due_runs()


def function_names():
    return sorted(Function.objects.values_list("app__name", "name"))


def everything():
    """With names in place of the numbers that functions happened to get."""
    compact()
    names = {0: ("", "")} | {one.id: (one.app.name, one.name) for one in Function.objects.select_related("app")}
    groups = {one.error_group: f"{one.step} {one.error_type} {one.pattern}" for one in Failure.objects.all()}

    def rows(model, *order):
        found = model.objects.order_by(*order).values()
        return [row | {"function_id": names[row.get("function_id", 0)], "error_group": None} for row in found]

    rollups = Rollup.objects.values_list("measure", "minutes", "start", "owner", "name", "total", "histogram")
    return {
        "apps": sorted(App.objects.values_list("name", flat=True)),
        "functions": sorted(names.values()),
        "runs": rows(Run, "id"),
        "steps": rows(Attempt, "run", "step_key", "number"),
        "events": rows(Event, "id"),
        "failures": rows(Failure, "run", "step_key", "number"),
        "rollups": sorted(
            (*period, names[owner], groups.get(name, name), total, bytes(histogram or b""))
            for *period, owner, name, total, histogram in rollups
        ),
    }
