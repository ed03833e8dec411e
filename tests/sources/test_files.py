"""Files in every format, as people save them and as they go wrong."""

import gzip
import json
import re
import tracemalloc
from io import BytesIO

import pytest
from google.protobuf.json_format import MessageToDict
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from temporalio.api.enums.v1 import EventType
from temporalio.api.history.v1 import HistoryEvent
from temporalio.client import WorkflowHistory

from access.models import AuditEntry
from runs.models import App, Run
from sources.files import cursor, reading, spool, text
from sources.files.cursor import Cursor
from sources.files.reading import read_file
from sources.problems import Unreadable
from sources.temporal.models import Execution
from sources.temporal.transfer import Exported
from tests.support.transfer import exported, forget_runs, imported, stored_rows, try_import

BIG = 2**63 - 1


def otlp():
    exporter, provider = InMemorySpanExporter(), TracerProvider(resource=Resource({"service.name": "café"}))
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    with provider.get_tracer("one").start_as_current_span("order"):
        provider.get_tracer("two").start_span("brew ☕", attributes={"cup": BIG}).end()
    return [MessageToDict(encode_spans([span])) for span in exporter.get_finished_spans()]


def temporal():
    started = HistoryEvent(event_id=1, event_type=EventType.EVENT_TYPE_WORKFLOW_EXECUTION_STARTED)
    started.workflow_execution_started_event_attributes.workflow_type.name = "Café"
    started.workflow_execution_started_event_attributes.input.payloads.add(
        metadata={"encoding": b"json/plain"}, data=b'{"cup": %d}' % BIG
    )
    ended = HistoryEvent(event_id=2, event_type=EventType.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED)
    ended.workflow_execution_completed_event_attributes.SetInParent()
    started.event_time.FromSeconds(10**9)
    ended.event_time.FromSeconds(10**9 + 5)
    return [WorkflowHistory("order-1", [started, ended]).to_json_dict()]


def jaeger():
    span = {"spanID": "a", "operationName": "order", "startTime": 5, "duration": 7, "processID": "p"}
    span["tags"] = [{"key": "cup", "type": "int64", "value": BIG}]
    return [{"data": [{"traceID": "t", "spans": [span], "processes": {"p": {"serviceName": "café"}}}], "errors": None}]


def native():
    run = {"function": "café", "status": "completed", "ended_at": "2001-01-01T00:00:00Z", "output": {"cup": BIG}}
    return [{"id": number, **run} for number in (1, 2)]


FORMATS = {"otlp": otlp(), "temporal": temporal(), "jaeger": jaeger(), "native": native()}


def lines(documents, **options):
    options = options or {"separators": (",", ":")}
    return "".join(json.dumps(one, ensure_ascii=False, **options) + "\n" for one in documents)


def backwards(value):
    if isinstance(value, dict):
        return {key: backwards(value[key]) for key in reversed(value)}
    return list(map(backwards, value)) if isinstance(value, list) else value


def pieces(content):
    read = read_file(BytesIO(content if isinstance(content, bytes) else content.encode()), "file.json", 2**30)
    return [piece._replace(length=0) if source == "json" else piece for source, piece in read]


SAVED_AS = {
    "with a byte-order mark": lambda documents: lines(documents).encode("utf-8-sig"),
    "by PowerShell": lambda documents: lines(documents, indent=4).replace("\n", "\r\n").encode("utf-16"),
    "in UTF-16 with no mark": lambda documents: lines(documents).encode("utf-16-be"),
    "with blank lines": lambda documents: "\n \n" + lines(documents).replace("\n", "\r\n\r\n"),
    "gzipped": lambda documents: gzip.compress(lines(documents).encode("utf-16")),
    "joined": lambda documents: b"".join(gzip.compress(lines([one]).encode("utf-8-sig")) for one in documents),
    "as an array": lambda documents: lines([documents]),
    "with its keys reversed": lambda documents: lines(backwards(documents)),
}


@pytest.mark.parametrize("saved", SAVED_AS)
@pytest.mark.parametrize("name", FORMATS)
def test_a_file_reads_the_same_however_it_was_saved(name, saved, monkeypatch):
    clean = pieces(lines(FORMATS[name]))
    monkeypatch.setattr(text, "_PIECE_BYTES", 7)
    assert pieces(SAVED_AS[saved](FORMATS[name])) == clean != []


def test_wrappers_and_other_signals_are_passed_over():
    spans, (history,) = FORMATS["otlp"], FORMATS["temporal"]
    mixed = [{"result": spans[0]}, {}, {"resourceLogs": [{}]}, {"trace": spans[1]}]
    assert pieces(lines(mixed)) == pieces(lines(spans))
    for form in ([{"history": history}], [history["events"]], history["events"]):
        assert pieces(lines(form)) == pieces(lines([history]))


def test_every_format_is_listed_however_old_and_survives_an_export(environment, client):
    files = [lines(documents) for documents in FORMATS.values()]
    imported(environment, json.dumps(native()[0] | {"id": "from another import"}))
    result = imported(environment, *files)
    listed = client.get(result.path).context["page"].items
    assert sorted(run.source for run in listed) == ["jaeger", "json", "json", "otlp", "temporal"]
    entry = AuditEntry.objects.latest("created_at")
    assert (result.run_count, entry.summary) == (5, "Import 5 runs from 4 files")
    assert client.get(f"/env/dev/runs/import/{entry.links[0][1]}/").url == result.path

    rows, export = stored_rows(), exported(environment)
    assert [str(BIG).encode() in line for line in export.splitlines()] == [True] * 6
    assert imported(environment, *files).path == result.path
    imported(environment, export)
    assert stored_rows() == rows

    rows, executions = (
        stored_rows(without=["copied_from", "function_id"]),
        list(Execution.objects.values(*Exported.__struct_fields__)),
    )
    Execution.objects.all().delete()
    forget_runs()
    imported(environment, export)
    assert (exported(environment), stored_rows(without=["copied_from", "function_id"])) == (export, rows)
    assert list(Execution.objects.values(*Exported.__struct_fields__)) == executions != []
    assert Run.objects.get(source="temporal").function.app.name == "Temporal files (imported)"


def test_nothing_is_stored_from_a_file_with_a_mistake_but_the_others_are(environment, client):
    bad = BytesIO((lines(FORMATS["otlp"] + native()) + '{"resourceSpans": [').encode())
    good = BytesIO(lines(jaeger()).encode())
    bad.name, good.name = "<b>.json", "good.json"
    page = client.post("/env/dev/runs/import/", {"files": [bad, good]})
    assert page.status_code == 400
    assert "&lt;b&gt;.json: line 5, column 20: This is not valid JSON. It is cut short." in page.text
    assert "Show 1 run" in page.text
    assert (Run.objects.get().source, App.objects.get().source) == ("jaeger", "jaeger")


def test_an_empty_file_and_one_past_the_limit_are_refused(environment):
    bomb = gzip.compress(lines(native()).encode() + b" " * 2**21)
    assert try_import(environment, "", bomb, "?" * 2**21, most_bytes=2**20).problems == [
        f"file-1.json: It has no runs in it. {reading.FORMATS}",
        "file-2.json: Decompressed, it is larger than the limit of 1 MiB.",
        "file-3.json: It is larger than the limit of 1 MiB.",
    ]
    assert not Run.objects.exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{}\n\n{"a": [1 2]}', "line 3, column 10: This is not valid JSON. Expecting ',' delimiter."),
        ("name,status\na,b", "line 1, column 1: A JSON object was expected. Stepwell reads"),
        (b'{}\n{"a": "caf\xe9"}', "line 2: This is not UTF-8 text."),
        (gzip.compress(b"{}" * 50)[:-9], "The gzip data is damaged"),
        ('{"name": "left-pad"}', 'line 1: The format of this object, which has "name", is not recognised.'),
        ('{"name": "a span", "events": []}', 'which has "name", "events", is not recognised.'),
        ('{"events": [1e99999999999999999999]}', "line 1: A number's exponent has too many digits."),
        ('{"data": [{"traceID": "ab', "line 1, column 26: This is not valid JSON. It is cut short."),
        ("[1]", "line 1, column 2: A JSON object was expected."),
        ("[" * 5000, "line 1: The JSON is nested too deeply."),
        ('{"a": ' + "9" * 5000 + "}", "line 1: A number has too many digits."),
        ('{"resourceSpans": [{"scopeSpans": 1}]}', 'line 1: "scopeSpans" should be a list.'),
        (lines(FORMATS["otlp"]) + '{"batches": [{"scopeSpans": [{"spans": [{"traceId": "x"}]}]}]}', "line 3, span 3: "),
        ('{"traceID": "t",\n"spans": [{"spanID": "a"}]}', "line 2, span 1: "),
        ('{"events": [{"eventId": "one"}]}', "line 1: event 1: "),
        (lines(native()) + '{"id": 3, "function": "f", "status": "ok"}', 'line 3: run 3: Unknown status "ok"'),
        ('{"id": 3, "data": {"a": 1}, "function": "f", "status": "failed"}', "unknown field `data`"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_problem_has_its_place_and_cause(content, message):
    with pytest.raises(Unreadable, match=re.escape(message)):
        pieces(content)


def test_one_value_has_a_limit(monkeypatch):
    monkeypatch.setattr(cursor, "MOST_VALUE_LENGTH", 2**20)
    with pytest.raises(Unreadable, match="line 1: One span, history or run is larger than the limit of 1 MiB"):
        pieces('{"events": ["' + "a" * 2**22)


def test_one_long_object_is_read_in_flat_memory(monkeypatch):
    monkeypatch.setattr(text, "_PIECE_BYTES", 2**14)
    monkeypatch.setattr(spool, "_BYTES_IN_MEMORY", 2**14)
    (trace,) = jaeger()[0]["data"]
    file = BytesIO(json.dumps(trace | {"spans": [trace["spans"][0] | {"operationName": "a" * 9000}] * 500}).encode())
    tracemalloc.start()
    count = sum(1 for _ in read_file(file, "file.json", 2**30))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (count, peak < file.tell() / 8) == (500, True)


def walk(walker):
    match walker.peek():
        case "[":
            return [walk(walker) for _ in walker.items()]
        case "{":
            return {key: walk(walker) for key in walker.members()}
    return walker.value()


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
        lambda values: st.lists(values) | st.dictionaries(st.text(), values),
        max_leaves=10,
    ),
    st.integers(1, 40),
)
def test_the_cursor_reads_json_wherever_it_is_cut(value, length):
    whole = json.dumps(value, indent=length % 2 or None)
    for read in (walk, Cursor.value):
        assert read(Cursor(whole[start : start + length] for start in range(0, len(whole), length))) == value
