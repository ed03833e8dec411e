"""History files, as the real SDK and CLI write them, and as older tools did."""

import base64
import json
import re
import subprocess
from decimal import Decimal

import pytest

from runs.models import Attempt, Run
from sources.problems import Unreadable
from sources.temporal.history.files import read_history, store_history
from sources.temporal.history.mapping import map_workflow
from sources.temporal.models import Execution
from sources.temporal.transfer import export_histories, import_history, read_exported
from tests.support.temporal import fetch
from tests.temporal.sync.conftest import Followed
from tests.temporal.sync.workflows import ACTIVITIES, WORKFLOWS, Everything

ORDER = {"order": 2**63 - 1, "price": 1.25}


@pytest.fixture(scope="module")
def finished(temporal_server):
    namespace = temporal_server.namespace()
    with namespace.worker(WORKFLOWS, ACTIVITIES):
        handle = namespace.start(Everything.run, ORDER)
        namespace.run(handle.result())
    return namespace, handle


@pytest.fixture
def events(finished):
    namespace, handle = finished
    return namespace.run(handle.fetch_history()).to_json_dict()["events"]


def rewritten(value, change):
    if isinstance(value, dict):
        value = {key: rewritten(item, change) for key, item in value.items()}
    return change([rewritten(item, change) for item in value] if isinstance(value, list) else value)


def old_spelling(value):
    found = isinstance(value, str) and re.fullmatch(
        r"(?:EVENT_TYPE|TIMEOUT_TYPE|TASK_QUEUE_KIND|RETRY_STATE)_(\w+)", value
    )
    return found[1].title().replace("_", "") if found else value


def is_order(value):
    return isinstance(value, dict) and b'"order"' in base64.b64decode(
        value.get("data", "") if "metadata" in value else ""
    )


def test_every_way_of_writing_a_history_reads_the_same(finished, events):
    namespace, handle = finished
    command = [fetch(), "workflow", "show", "--address", namespace.address, "-n", namespace.name, "-w", handle.id]
    decoded = {"metadata": {"encoding": "json/plain"}, "data": ORDER}
    forms = {
        "CLI": json.loads(subprocess.run([*command, "-o", "json"], capture_output=True, check=True).stdout),
        "wrapped": {"history": {"events": events}, "nextPageToken": None},
        "descending": events[::-1],
        "repeated": events + events[:3],
        "old enums": rewritten(events, old_spelling),
        "inlined": rewritten(events, lambda value: ORDER if is_order(value) else value),
        "shorthand": rewritten(
            events, lambda value: [ORDER] if value == {"payloads": [ORDER]} else ORDER if is_order(value) else value
        ),
        "decoded": rewritten(events, lambda value: decoded if is_order(value) else value),
        "blanks": [{"version": "0", "userMetadata": None, "links": "", "novel": 1, **event} for event in events],
    }
    expected = read_history({"events": events}, "a.json")
    assert (expected.workflow_id, expected.temporal_run_id) == (handle.id, handle.run_id)
    for name, document in forms.items():
        assert read_history(json.loads(json.dumps(document), parse_float=Decimal), "b.json") == expected, name


def test_a_file_gives_what_the_namespace_does_and_gives_way_to_it(finished, events, environment):
    def contents():
        attempts = Attempt.objects.filter(run=run_id).order_by("step_key").values()
        return [
            row | {"function_id": None} for row in (Run.objects.values().get(id=run_id) | {"duration_ms": 0}, *attempts)
        ]

    run_id = store_history(environment.id, read_history(events[:5], "early.json"))
    assert Run.objects.values_list("status", "incomplete").get() == ("running", True)
    for document in (events, events[:5], events):
        assert store_history(environment.id, read_history(document, "any.json")) == run_id
    run, from_file = Run.objects.get(), contents()
    assert (run.status, run.function.app.name, run.execution.namespace) == ("completed", "Temporal files", None)
    assert json.loads(run.output) == ORDER
    assert run.duration_ms == pytest.approx((run.ended_at - run.queued_at).total_seconds() * 1000)

    [text] = export_histories([run_id]).values()
    Execution.objects.all().delete()
    import_history(run_id, read_exported(text))
    assert export_histories([run_id]) == {run_id: text}

    followed = Followed(environment, finished[0])
    followed.until(Run.objects.filter(id=run_id, function__app=followed.row.app).exists)
    store_history(environment.id, read_history(events, "again.json"))
    assert contents() == from_file
    assert Execution.objects.get(run=run_id).namespace == followed.row


def test_a_history_that_names_nothing_is_known_by_its_file_and_content(events):
    start = events[0]["workflowExecutionStartedEventAttributes"]
    del start["workflowId"], start["originalExecutionRunId"]
    one, same, other = (read_history(*given) for given in ((events, "in/a.json.gz"), (events, "b"), (events[:4], "a")))
    assert (one.workflow_id, same.workflow_id) == ("a", "b")
    assert one.temporal_run_id == same.temporal_run_id != other.temporal_run_id


@pytest.mark.parametrize(
    ("details", "name", "number"),
    [
        ({"data": [{"ActivityType": "FromGo", "Attempt": 2}]}, "FromGo", 2),
        ({"type": ["FromJava"], "activityId": ["7"]}, "FromJava", 1),
        ({"data": [{"metadata": {"encoding": "binary/encrypted"}, "data": "AAAA"}]}, "Local activity", 1),
    ],
)
def test_local_activities_of_other_languages(events, details, name, number):
    [marker] = [event["markerRecordedEventAttributes"] for event in events if "MARKER" in event["eventType"]]
    marker.update(markerName="LocalActivity", details=details)
    mapped = map_workflow(read_history(events, "a.json"), 1, 1, {})
    assert [(row.name, row.number) for row in mapped.attempts if row.kind == "local_activity"] == [(name, number)]


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (lambda events: {"events": []}, "must hold a list of events"),
        (lambda events: events[1:], "does not begin with a WorkflowExecutionStarted"),
        (lambda events: [*events[:2], 7], "event 3: A HistoryEvent must be a JSON object"),
        (lambda events: [events[0], events[1] | {"eventTime": "noon"}], "event 2: .*timestamp.*event_time"),
        (lambda events: [events[0] | {"eventId": None}], "event 1: An event needs an eventId"),
        (lambda events: [events[0], events[1] | {"eventId": "1"}], "event 2: Another event has the id 1"),
        (lambda events: [events[0] | {"userMetadata": 5}], "event 1: A UserMetadata must be"),
    ],
)
def test_a_damaged_history_names_the_place_and_the_cause(events, damage, problem):
    with pytest.raises(Unreadable, match=problem):
        read_history(damage(events), "a.json")
