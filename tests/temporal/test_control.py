import asyncio
import html
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from unittest import mock

import pytest
from django.db import connections
from django.db.models import F
from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue, RetryPolicy

from access.audit import Actor
from events.store import EventRefused
from runs.actions import audited
from runs.actions.rehearsal import rehearsal
from runs.bulk import lifecycle, work
from runs.bulk.reports import Report
from runs.models import BulkAction, Function, Run
from runs.why.answers import needing_attention
from sources.temporal.client import call
from sources.temporal.control import asking
from sources.temporal.control.arguments import read_input
from sources.temporal.control.port import TemporalControl
from sources.temporal.control.queues import sample_queues
from sources.temporal.history.payloads import input_text
from sources.temporal.models import Execution, Namespace, TaskQueue
from sources.temporal.namespaces.actions import Settings
from sources.temporal.pages import history
from tests.support.orders import Console, Order, Shop, Tally
from tests.support.server import free_port
from tests.support.tls_front import KEY, tls_front
from tests.support.transfer import forget_runs, imported
from tests.support.waiting import wait_for


@pytest.fixture
def console(client, environment, namespace):
    return Console(client, environment, namespace)


@pytest.fixture
def shop(namespace):
    with (shop := Shop(namespace)).worker():
        yield shop


def fail_orders(console, shop, count, **options):
    handles = [shop.namespace.start(Order.run, {"order": number}, **options) for number in range(count)]
    return [console.sync(shop.ended(handle)) for handle in handles]


def finish(console, shop, run_id):
    console.sync(shop.ended(console.handle(console.get(f"runs/{run_id}"))))
    return console.get(f"runs/{run_id}")


def bulk(console, action, **body):
    started = console.post("bulk", action=action, **body)
    work.finish(BulkAction.objects.get(id=started["id"]))
    return console.get(f"bulk/{started['id']}")


def page(console, path, **query):
    return html.unescape(console.client.get(f"/env/dev/{path}/", query).text)


def test_a_cancel_is_a_request_until_a_worker_acts_and_a_terminate_is_not(console, namespace):
    asked, forced = (console.sync(namespace.start(Tally.run)) for _ in range(2))
    with rehearsal():
        audited.cancel_run(Actor(console.stored.environment, "Test"), asked, "Only a dry run.")
    assert len(namespace.run(console.handle(console.get(f"runs/{asked}")).fetch_history()).events) == 2

    run = console.post(f"runs/{asked}/cancel", reason="A test order.")
    assert (run["status"], run["why"][:31]) == ("queued", "Cancellation has been requested")
    assert "Running, cancel requested" in page(console, f"runs/{asked}")
    run = console.post(f"runs/{forced}/terminate", reason="Stuck.")
    assert (run["status"], run["cancel_reason"]) == ("cancelled", "Terminated: Stuck.")
    assert "already ended" in console.post(f"runs/{forced}/terminate", 409)["error"]

    with (shop := Shop(namespace)).worker():
        run = finish(console, shop, asked)
    assert (run["status"], run["cancel_reason"]) == ("cancelled", "Cancelled through the JSON API. A test order.")
    assert console.audit() == ["Cancel a run of Tally", "Terminate a run of Tally"]


def test_an_action_reaches_its_own_run_and_never_a_later_one_of_the_same_workflow(console, namespace):
    first = namespace.start(Tally.run, id="same")
    stale = console.sync(first)
    namespace.run(first.terminate())
    later = namespace.start(Tally.run, id="same")

    assert "already ended" in console.post(f"runs/{stale}/cancel", 409)["error"]
    console.post(f"runs/{stale}/terminate", 409)
    console.post(f"runs/{stale}/signal", 409, name="add", args=[1])
    console.sync(first)
    assert "same workflow id is open" in console.post(f"runs/{stale}/replay", 409)["error"]
    assert len(namespace.run(later.fetch_history()).events) == 2
    assert console.audit() == []


def test_start_signal_and_query(console, shop, namespace):
    console.sync(namespace.start(Tally.run))
    form = {"payload": '{"args": [1, 9007199254740993]}', "workflow_id": "mine", "event_id": "0" * 26}
    for _ in range(2):
        started = console.client.post(f"/env/dev/functions/{Function.objects.get().id}/invoke/", form, follow=True)
    run_id = started.context["run"].id
    assert Run.objects.count() == 2
    assert "same workflow id is open" in console.post("functions/Tally/invoke?workflow_id=mine", 409)["error"]

    assert re.search('value="add" checked.*Adds a number', page(console, f"runs/{run_id}/signal"))
    assert re.findall('name="name" value="(.*?)"', page(console, f"runs/{run_id}/query")) == ["total"]
    for _ in range(2):
        run = console.post(f"runs/{run_id}/signal", name="add", args=[6], request_id="once")
    assert [step["input"] for step in run["steps"] if step["kind"] == "signal_received"] == [6]
    assert console.post(f"runs/{run_id}/query", name="total", args=[2]) == {"result": 2 * 9007199254741000}
    assert "'sum' expected but not found" in console.post(f"runs/{run_id}/query", 409, name="sum")["error"]
    assert "must be a JSON list" in console.post(f"runs/{run_id}/signal", 400, name="add", args=6)["error"]
    assert "name of the signal" in console.post(f"runs/{run_id}/signal", 400)["error"]
    signalled = "Signal a run of Tally with add"
    assert console.audit() == ["Invoke Tally", signalled, signalled, "Query a run of Tally for total"]


def test_a_replay_is_started_as_the_original_was_and_an_edit_changes_only_the_input(console, namespace):
    secret = RawValue(Payload(metadata={"encoding": b"binary/encrypted"}, data=b"\x00\xff"))
    options = {"memo": {"by": "Ada"}, "retry_policy": RetryPolicy(maximum_attempts=7), "static_summary": "Gift"}
    timeouts = {f"{name}_timeout": timedelta(minutes=n) for n, name in enumerate(("task", "run", "execution"), 1)}
    original = namespace.start("Elsewhere", 2**70, secret, **options, **timeouts)
    run_id = console.sync(original)
    console.post(f"runs/{run_id}/terminate")

    def beginning(handle):
        event = namespace.run(handle.fetch_history()).events[0]
        began = event.workflow_execution_started_event_attributes
        for own in ("identity", "original_execution_run_id", "first_execution_run_id"):
            began.ClearField(own)
        began.ClearField("workflow_execution_expiration_time")
        return began, event.user_metadata

    replay = console.post(f"runs/{run_id}/replay")
    assert (replay["replay_of"], replay["status"]) == (run_id, "queued")
    assert beginning(console.handle(replay)) == beginning(original)

    edit, encoded = f"runs/{replay['run_id']}/replay", "encoded, 2 bytes (binary/encrypted)"
    assert "Argument 2 must stay" in console.post(edit, 400, payload={"args": [5, "x"]}, cancel_original=True)["error"]
    assert "same workflow id is open" in console.post(edit, 409, payload={"args": [5, encoded]})["error"]
    edited = console.post(edit, payload={"args": [5, encoded]}, cancel_original=True)
    assert [one.data for one in beginning(console.handle(edited))[0].input.payloads] == [b"5", b"\x00\xff"]
    assert edited["edited"]
    assert console.get(f"runs/{replay['run_id']}")["status"] == "cancelled"


@pytest.mark.parametrize("text", ["{}", '{"a": 1}', '{"args":[1,{"b": null}]}', '{"args":[[]]}', '{"args": 1, "b": 2}'])
def test_typed_input_reads_back_as_it_was_typed(text):
    assert input_text(read_input(text).payloads) == text


def test_an_only_argument_stays_one_whatever_it_looks_like():
    original = read_input('{"a": 1}').payloads
    assert [read_input(text, original).payloads[0].data for text in ("{}", '{"args":[1]}')] == [b"{}", b'{"args":[1]}']
    with pytest.raises(EventRefused, match="JSON list"):
        read_input('{"args": 1}')


def test_a_reset_keeps_the_steps_before_the_chosen_one(console, shop, namespace):
    failed, other = fail_orders(console, shop, 2)
    assert re.search(r'"Kept".*charge.*"Run again".*ship', page(console, f"runs/{failed}/rerun"), re.DOTALL)
    shop.is_broken = False
    rerun = finish(console, shop, console.post(f"runs/{failed}/replay", from_failed_step=True)["run_id"])
    assert (rerun["status"], rerun["replay_of"]) == ("completed", failed)
    assert [(step["step_name"], step["kept_from"]) for step in rerun["steps"]] == [("charge", failed), ("ship", None)]
    assert "Reset as" in page(console, f"runs/{failed}")
    finish(console, shop, console.post(f"runs/{other}/replay", from_step="charge")["run_id"])
    assert shop.done == {("charge", 0): 1, ("ship", 0): 1, ("charge", 1): 2, ("ship", 1): 1}

    sleeper = namespace.start(Tally.run)
    namespace.run(sleeper.query("total"))
    run_id = console.sync(sleeper)
    reset = console.post(f"runs/{run_id}/replay", from_step="Timer")
    assert console.get(f"runs/{run_id}")["status"] == "cancelled"
    namespace.run(console.handle(reset).query("total"))
    console.post(f"runs/{reset['run_id']}/cancel")
    finish(console, shop, reset["run_id"])
    again = console.handle(console.post(f"runs/{reset['run_id']}/replay", from_failed_step=True))
    namespace.run(again.query("total"))
    assert console.get(f"runs/{console.sync(again)}")["status"] == "sleeping"


def test_the_confirmations_own_up_to_a_parallel_step_that_a_reset_runs_again(console, shop):
    fail_orders(console, shop, 1)
    parallel = console.sync(shop.ended(shop.namespace.start(Order.run, {"order": 7, "is_parallel": True})))
    draft = lifecycle.draft(Actor(console.stored.environment, "Test"), "replay", Run.objects.all())
    assert Report(draft).steps == [("charge", 2, 1)]
    assert '"Kept"' not in page(console, f"runs/{parallel}/rerun")
    finish(console, shop, console.post(f"runs/{parallel}/replay", from_failed_step=True)["run_id"])
    assert shop.done["charge", 7] == 2


@pytest.mark.parametrize("from_failed_step", [False, True])
def test_a_bulk_replay_recovers_each_once_though_its_worker_dies_before_a_commit(
    console, shop, monkeypatch, from_failed_step
):
    monkeypatch.setattr(TemporalControl, "most_at_once", 2)
    fail_orders(console, shop, 3)
    shop.is_broken = False
    started = console.post("bulk", action="replay", filter={"status": "failed"}, from_failed_step=from_failed_step)

    def die(namespace, readings):
        for one in readings:  # so that an open run with the same id is not what prevents a second
            shop.ended(shop.namespace.client.get_workflow_handle(one.workflow_id, run_id=one.temporal_run_id))
        raise SystemExit

    with mock.patch.object(asking, "save_readings", die), pytest.raises(SystemExit):
        work.advance(started["id"])
    assert (Run.objects.count(), shop.done["ship", 0] + shop.done["ship", 1] + shop.done["ship", 2]) == (3, 2)
    assert work.finish(BulkAction.objects.get(id=started["id"])).done == 3
    for replay in Run.objects.exclude(replay_of=None):
        finish(console, shop, replay.id)

    charges = 1 if from_failed_step else 2
    assert shop.done == {(step, n): times for n in range(3) for step, times in (("charge", charges), ("ship", 1))}
    assert console.get("runs/ledger")["recovered"] == 3
    assert bulk(console, "replay", filter={"status": "failed"})["done"] == 0


def test_a_bulk_cancel_says_what_an_unreachable_temporal_left_undone(console, namespace, monkeypatch):
    monkeypatch.setattr(TemporalControl, "most_at_once", 2)
    run_ids = [console.sync(namespace.start(Tally.run)) for _ in range(5)]
    Namespace.objects.update(address=f"127.0.0.1:{free_port()}")
    stopped = bulk(console, "cancel", run_ids=run_ids)
    assert (stopped["state"], stopped["done"], stopped["skipped"], stopped["total"]) == ("stopped", 0, 2, 5)
    assert stopped["stop_reason"].startswith("Cannot reach Temporal at 127.0.0.1:")
    assert console.post(f"runs/{run_ids[0]}/terminate", 503)["error"] == stopped["stop_reason"]

    Namespace.objects.update(address=namespace.address)
    finished = bulk(console, "cancel", run_ids=run_ids)
    assert (finished["state"], finished["done"]) == ("finished", 5)
    assert "Asked to cancel" in page(console, f"bulk/{finished['id']}")
    with (shop := Shop(namespace)).worker():
        assert {finish(console, shop, run_id)["status"] for run_id in run_ids} == {"cancelled"}
    assert "Asked to cancel" not in page(console, f"bulk/{finished['id']}")


def test_an_action_whose_answer_is_lost_says_so_is_audited_and_is_safe_to_repeat(console, namespace):
    handle = namespace.start(Tally.run)
    run_id = console.sync(handle)
    with tls_front(namespace.address) as front:
        Settings(front.address, namespace.name, True, KEY, front.certificate).applied_to(console.stored).save()
        for name, path, body in (
            ("Signal", f"runs/{run_id}/signal", {"name": "add", "args": [1], "request_id": "once"}),
            ("RequestCancel", f"runs/{run_id}/cancel", {}),
            ("Terminate", f"runs/{run_id}/terminate", {}),
            ("Start", f"runs/{run_id}/replay", {}),
        ):
            front.lose_answers_to(f"{name}WorkflowExecution")
            assert "broke before it answered. It may have acted" in console.post(path, 503, **body)["error"]
            front.lose_answers_to("")
            console.post(path, **body)
        front.lose_answers_to("StartWorkflowExecution")
        console.post("functions/Tally/invoke", 503)

    assert Run.objects.get(id=run_id).attempts.filter(kind="signal_received").count() == 1
    assert wait_for(lambda: (count := namespace.run(namespace.client.count_workflows()).count) >= 3 and count) == 3
    unconfirmed = ", which its source did not confirm"
    assert console.audit() == [
        f"Signal a run of Tally{unconfirmed}",
        "Signal a run of Tally with add",
        *(f"{verb} a run of Tally{how}" for verb in ("Cancel", "Terminate", "Replay") for how in (unconfirmed, "")),
        f"Invoke Tally{unconfirmed}",
    ]


def test_a_silent_temporal_keeps_few_database_connections(console, namespace, monkeypatch):
    monkeypatch.setattr(asking, "_SECONDS_FOR_TURN", 0)
    run_id, waiting, answered = console.sync(namespace.start(Tally.run)), [], threading.Event()
    own = connections["default"]
    assert own.connection
    assert call(console.stored, lambda _: asyncio.sleep(0, own.connection)) is None

    async def hang(client):
        waiting.append(client)
        await asyncio.to_thread(answered.wait)
        return asking.Effect(run_id, [])

    with ThreadPoolExecutor(4) as threads:
        try:
            for _ in range(4):
                threads.submit(asking.act_once, console.stored, hang)
            wait_for(lambda: len(waiting) == 4)
            assert "was not sent" in console.post(f"runs/{run_id}/terminate", 503)["error"]
        finally:
            answered.set()
    assert console.post(f"runs/{run_id}/terminate")["status"] == "cancelled"


def test_a_queue_that_no_worker_polls_is_named_on_the_app_the_function_and_the_run(console, namespace):
    def sampled():
        TaskQueue.objects.update(checked_at=F("checked_at") - timedelta(minutes=5))
        sample_queues(console.stored.app)
        return {one["name"]: (one["backlog"], one["unpolled"]) for one in console.get("task-queues")["items"]}

    def warned():
        paths = f"apps/{function.app_id}/temporal", f"functions/{function.id}/runs", f"runs/{stuck}", f"runs/{served}"
        return ['No worker is polling the task queue "tests"' in page(console, path) for path in paths]

    handle = namespace.start(Tally.run)
    stuck = console.sync(handle)
    served = console.sync(namespace.start("Later", task_queue="other", start_delay=timedelta(hours=1)))
    function = Function.objects.get(key="Tally")
    wait_for(lambda: sampled() == {"tests": (1, True), "other": (0, False)})
    assert sampled()["tests"] == (1, True)
    assert warned() == [True, True, True, False]
    assert [found.kind for found in needing_attention(function.app.environment)] == ["no_worker"]
    assert {one["function_id"]: one["backlog"] for one in console.get("functions")["items"]} == {"Tally": 1, "Later": 0}
    assert [one["run_id"] for one in console.get("runs", backlog="true")["items"]] == [stuck]

    with Shop(namespace).worker():
        namespace.run(handle.query("total"))
        assert sampled()["tests"][1] is False
    assert warned() == [False] * 4


def test_the_history_is_paged_and_decoded_and_its_download_imports_again(console, shop, monkeypatch):
    monkeypatch.setattr(history, "PAGE_SIZE", 10)
    (run_id,) = fail_orders(console, shop, 1, memo={"note": "<b>"})
    first, second = (page(console, f"runs/{run_id}", view="history", after=after) for after in (0, 10))
    assert "Events 1 to 10 of 17" in first
    assert "ActivityTaskFailed" not in first
    assert re.search("ActivityTaskFailed.*ship.*The carrier is down", second)
    began = console.client.get(f"/env/dev/runs/{run_id}/history/1/?download=1").json()
    began = began["workflowExecutionStartedEventAttributes"]
    assert (began["input"], began["memo"]) == ({"payloads": [{"order": 0}]}, {"fields": {"note": "<b>"}})

    temporals = shop.namespace.run(console.handle(console.get(f"runs/{run_id}")).fetch_history())
    assert console.get(f"runs/{run_id}/history") == temporals.to_json_dict()

    download = console.client.get(f"/env/dev/runs/{run_id}/history/").content
    Execution.objects.all().delete()
    forget_runs()
    imported(console.stored.environment, download)
    assert console.get(f"runs/{run_id}")["failed_step"] == "ship"
    assert "came from a file" in console.post(f"runs/{run_id}/replay", 409)["error"]
