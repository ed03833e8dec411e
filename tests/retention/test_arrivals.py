"""History that comes again after retention has deleted it."""

import json
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db.models import Sum
from django.utils import timezone

from runs.models import Attempt, Delta, Measure, Run
from sources.traces import store
from tests.support import spans
from tests.support.retention import OLD, expire, ids

THEN = timezone.now() - OLD
SECONDS_AGO = -OLD.total_seconds()


def report(name, status="completed", **times):
    return {"id": name, "function": "backup", "status": status} | {key: at.isoformat() for key, at in times.items()}


def history():
    started = {"workflowType": {"name": "Order"}, "taskQueue": {"name": "orders"}, "workflowId": "order-1"}
    events = [("WorkflowExecutionStarted", started), ("WorkflowExecutionCompleted", {})]
    return [
        {"eventId": number, "eventTime": THEN.isoformat(), "eventType": kind}
        | {f"w{kind[1:]}EventAttributes": attributes}
        for number, (kind, attributes) in enumerate(events, 1)
    ]


def ended_in_charts():
    return Delta.objects.filter(measure=Measure.ENDED).aggregate(runs=Sum("total"))["runs"]


@pytest.mark.parametrize(
    ("document", "named"),
    [
        (report("old", ended_at=THEN), "The run old"),
        (report("old") | {"steps": [{"name": "copy", "status": "completed", "ended_at": str(THEN)}]}, "The run old"),
        ({"resourceSpans": [spans.span(1, start=SECONDS_AGO)]}, "The span 0000000000000001"),
        (history(), "The workflow order-1"),
    ],
)
def test_a_file_that_is_imported_again_is_refused_by_name(client, environment, document, named):
    def upload():
        return client.post(
            "/env/dev/runs/import/", {"files": SimpleUploadedFile("a.json", json.dumps(document).encode())}
        )

    assert upload().status_code == 302
    expire(environment)
    again = upload()
    assert (again.status_code, named in again.text, "past the 1-day retention" in again.text) == (400, True, True)
    assert (ids(Run), ended_in_charts()) == (set(), 1)


def test_a_post_stores_the_rest_and_an_open_run_can_still_be_told_of_its_end(client, environment):
    def post(*reports):
        return client.post("/api/runs", reports, content_type="application/json")

    post(report("old", ended_at=THEN), report("open", "running", started_at=THEN - timedelta(hours=1)))
    expire(environment)
    again = post(report("old", "running"), report("old", ended_at=THEN), report("open", ended_at=THEN), report("new"))
    assert (again.status_code, again.json()["error"].startswith("The run old ended before")) == (410, True)
    assert dict(Run.objects.values_list("external_id", "status")) == {"open": "completed", "new": "completed"}
    assert ended_in_charts() == 3


def test_a_late_span_joins_only_a_trace_that_is_within_the_retention(environment):
    def old(number, trace, parent=1):
        return spans.span(number, parent, SECONDS_AGO, trace=trace)

    def long_root(trace):
        return spans.span(1, 0, SECONDS_AGO, 0, trace=trace)

    spans.send(environment, old(1, trace=1, parent=0), long_root(2))
    expire(environment)
    refused = []
    store.store_spans(environment.id, spans.read(old(2, 1), old(2, 2), old(2, 3), long_root(3)), refused.append)
    assert [cause.partition(" ended")[0] for cause in refused] == [f"The span {2:016x} of trace {1:032x}"]
    assert (len(ids(Run)), Attempt.objects.count(), ended_in_charts()) == (2, 4, 3)
