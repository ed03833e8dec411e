"""A trace as a run, and a Celery task as one."""

from datetime import timedelta
from threading import Thread

import pytest
from django.db import connection

from events.models import Event
from runs.error_chain import read_chain
from runs.models import App, Attempt, Run
from runs.search.payloads import runs_matching
from sources.traces import store
from sources.traces.functions import UNNAMED, forget_all_unused
from tests.support.spans import everything, function_names, let_pass, published, read, send, span, tried


def test_a_trace_runs_until_its_root_comes_and_fails_only_with_it(environment, client):
    send(environment, span(2, 1, 1, 9, service="db", error="locked"))
    assert (Run.objects.get().status, function_names()) == ("running", [("db", UNNAMED)])

    link = {"traceId": "AB" * 16, "spanId": "CD" * 8}
    send(environment, span(1, 0, 0, 5, name="GET /cart", told={"cart.id": "c-17"}, links=[link]))
    run = Run.objects.get()
    assert (run.status, run.duration_ms, run.active_ms, run.incomplete) == ("completed", 9000, 9000, False)
    assert (run.attributes["failed_spans"], run.error) == (1, None)
    assert (function_names(), App.objects.count()) == ([("web", "GET /cart")], 1)
    [error] = read_chain(run.attempts.get(status="failed").error)
    assert (error.name, error.message, error.stack) == ("Boom", "locked", "Traceback\n  here")

    for text in (f"{1:032x}", "c-17", '"cart.id" = c-17'):
        assert list(runs_matching(Run.objects.all(), environment, text)) == [run]
    assert run.id in client.get("/env/dev/search/", {"q": f"{1:032x}"}).url
    pane = client.get(f"/env/dev/runs/{run.id}/", {"step": f"{1:016x}", "tab": "metadata"}).text
    assert all(text in pane for text in ("c-17", "ab" * 16, "service.name"))


def test_a_trace_with_no_root_ends_incomplete_and_a_late_root_corrects_it(environment):
    send(environment, span(2, 1, 1, name="query", service="db", error="locked"), span(3, 2, 0.5))
    let_pass(minutes=4)
    assert Run.objects.get().status == "running"
    let_pass(minutes=6)
    send(environment, span(4, 2, 5))
    run = Run.objects.get()
    assert (run.status, run.incomplete, run.duration_ms, run.error_type) == ("failed", True, 5500, "Boom")
    assert function_names() == [("db", "query")]

    send(environment, span(1, name="job"))
    after = everything()
    assert [(run["status"], run["incomplete"]) for run in after["runs"]] == [("completed", False)]
    assert (after["apps"], after["failures"], [event["name"] for event in after["events"]]) == (["web"], [], ["job"])


def test_a_cycle_and_a_chain_of_any_depth_are_runs(environment):
    chain = [span(number, number - 1, trace=2) for number in range(2, 1500)]
    spans = read(span(1, 2, 5), span(2, 1, 3), tried(1, 0, 0, trace=2), *chain, span(1, 1, trace=3))
    run_ids = [run_id for page in store.import_spans(environment.id, "otlp", spans, pytest.fail) for run_id in page]
    runs = Run.objects.filter(id__in=run_ids).order_by("function__name")
    assert [(run.function.name, run.incomplete, run.attempts.count()) for run in runs] == [
        ("charge", False, 1499),
        ("span 1", False, 1),
        ("span 2", True, 2),
    ]
    assert len(run_ids) == 3


def test_storing_again_writes_no_run_step_or_event(environment):
    spans = [span(1), span(2, 1, told={"gen_ai.usage.input_tokens": 5}), span(3, 9, trace=2), tried(4, 1, 0)]

    def versions():
        assert sum(map(len, store.import_spans(environment.id, "otlp", read(*spans), pytest.fail))) == 3
        with connection.cursor() as cursor:
            tables = ("runs_run", "runs_attempt", "events_event")
            cursor.execute(" UNION ALL ".join(f"SELECT ctid::text, xmin::text FROM {table}" for table in tables))
            return cursor.fetchall()

    assert versions() == versions()


def test_large_spans_are_stored_a_few_at_a_time(environment):
    def spans():
        for number in range(1, 5):
            yield from read(span(number, told={"prompt": "x" * 3 * 2**20}))
        assert Attempt.objects.count() == 2

    store.store_spans(environment.id, spans(), pytest.fail)
    assert Attempt.objects.count() == 4


def test_a_request_that_is_being_stored_keeps_no_other_from_being_read(environment, monkeypatch):
    stored = []

    def store_batch(environment_id, source, spans, refuse):
        stored.append(spans[0].name)
        if len(stored) == 1:
            other = Thread(target=send, args=(environment, span(2, name="second")), daemon=True)
            other.start(), other.join(5)
            assert stored == ["first", "second"]

    monkeypatch.setattr(store, "_store_batch", store_batch)
    send(environment, span(1, name="first"))
    assert len(stored) == 2


def test_a_function_whose_runs_were_deleted_keeps_its_history(environment):
    send(environment, span(1, name="job"))
    Run.objects.all().delete()
    forget_all_unused()
    assert function_names() == [("web", "job")]


def test_awkward_text_and_numbers_are_stored(environment):
    told = {"nul\0": "a\0b", "half": "\ud83d", "big": 2**63 - 1, "nan": float("nan")}
    long = "".join(chr(0x4E00 + number) for number in range(5000))
    task = tried(2, 1, 0, state="RETRY", task=long + "\0")
    send(environment, span(1, name=f"\0\ud83d{long}", service=long + "\0", error="\0\ud83d", told=told), task)
    stored = Attempt.objects.get(status="failed").attributes
    assert [stored[key] for key in ("nul\ufffd", "half", "big", "nan")] == ["a\ufffdb", "\ufffd", 2**63 - 1, "NaN"]
    assert sorted(Run.objects.values_list("status", flat=True)) == ["failed", "retrying"]


def test_a_task_is_queued_then_retrying_then_as_its_last_try_ended(environment):
    def task():
        run = Run.objects.get(external_id="t1")
        tries = run.attempts.filter(name="run/charge").order_by("number")
        return run.status, list(tries.values_list("number", "status", "error_type", "error_message"))

    send(environment, published(1, 0, 0))
    assert task() == ("queued", [])
    send(environment, span(3, 2, 4), published(4, 2, 4.5))
    send(environment, tried(2, 1, 4, state="RETRY"))
    let_pass(hours=3)
    assert task() == ("retrying", [(1, "retrying", "TimeoutError", "no answer")])
    send(environment, tried(5, 4, 8, retries=1, state="FAILURE"))
    assert task() == ("failed", [(1, "failed", "TimeoutError", "no answer"), (2, "failed", "Boom", "declined")])

    run = Run.objects.get()
    assert (run.started_at - run.queued_at, run.duration_ms, run.active_ms) == (timedelta(seconds=4), 5000, 2000)
    assert run.attempts.get(name="span 3").parent_key == run.failed_step_key
    assert (function_names(), Event.objects.count()) == ([("worker", "charge")], 1)


def test_a_task_is_the_child_of_the_run_that_published_it(environment):
    send(environment, tried(3, 2, 10), tried(4, 2, 20), span(1, name="POST /pay"))
    send(environment, published(2, 1, 0.5))
    request, task = Run.objects.order_by("queued_at")
    assert (task.parent_id, request.attempts.get(name="apply_async/charge").child_run_id) == (request.id, task.id)
    assert request.duration_ms == 1000
    assert sorted(task.attempts.values_list("number", "latest")) == [(1, False), (2, True)]  # it was delivered twice


def test_a_task_that_is_never_heard_of_again_ends_incomplete(environment):
    send(environment, published(1, 0, 0, "lost"), tried(2, 0, 0, state="RETRY", task="stuck", trace=2))
    let_pass(days=2)
    assert sorted(Run.objects.values_list("external_id", "status", "incomplete")) == [
        ("lost", "cancelled", True),
        ("stuck", "failed", True),
    ]


def test_roots_that_come_together_each_take_their_own_steps_and_figures(environment):
    children = [span(10 * trace + n, trace, trace=trace, name=f"order {100 + n}") for trace in (1, 2) for n in range(3)]
    send(environment, *children)
    send(environment, span(1, trace=1, name="a"), span(2, trace=2, name="b"))
    assert set(Attempt.objects.values_list("run__function__key", "function__key")) == {("a", "a"), ("b", "b")}
    days = [one for one in everything()["rollups"] if one[:2] == ("steps", 1440) and one[4] == "order *"]
    assert [(one[3], one[5]) for one in days] == [(("web", "a"), 3), (("web", "b"), 3)]
