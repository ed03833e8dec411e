"""What real workflows look like once they are synced."""

import json
from datetime import timedelta

import pytest
from temporalio.api.common.v1 import Payload, WorkflowExecution
from temporalio.api.workflowservice.v1 import ResetWorkflowExecutionRequest
from temporalio.client import WorkflowFailureError, WorkflowUpdateFailedError
from temporalio.common import RawValue, RetryPolicy

from insights.queries.running import run_query
from insights.queries.templates import TEMPLATES
from runs.ledger import Recovery, ledger_of
from runs.models import Attempt, Failure, Run
from runs.search.payloads import runs_matching
from runs.steps import load_steps
from tests.support.syncing import sync_now
from tests.support.waiting import wait_for
from tests.temporal.sync.workflows import Count, Crash, Echo, Everything, Flaky, Parent, Pay, Wait, broken

pytestmark = pytest.mark.usefixtures("worker")


def steps(run):
    return [(step.latest.kind, step.latest.name, step.latest.status) for step in load_steps(run)]


def charges(run):
    return list(run.attempts.filter(name="charge").order_by("number"))


def test_each_kind_of_step_and_finding_the_run(followed, namespace, environment):
    handle = namespace.start(Everything.run, {"order": "A-17"}, id="order/A 17", memo={"team": "billing"})
    run = followed.reaches(handle, "completed")
    assert steps(run) == [
        ("activity", "echo", "completed"),
        ("local_activity", "charge", "completed"),
        ("sleep", "Timer", "completed"),
        ("invoke", "Wait", "completed"),
        ("signal_sent", "go", "completed"),
        ("activity", "absent", "failed"),
    ]
    assert (run.function.app.name, run.function.key, run.external_status) == (namespace.name, "Everything", "Completed")
    assert run.output == run.event.payload == run.attempts.get(name="echo").input == '{"order":"A-17"}'
    assert run.attributes["memo"] == {"team": "billing"}
    assert run.queued_at < run.started_at
    assert 0 < run.active_ms < run.duration_ms == pytest.approx((run.ended_at - run.started_at).total_seconds() * 1000)
    absent = run.attempts.get(name="absent")
    assert (absent.error_type, absent.started_at, absent.duration_ms) == ("TimeoutError", None, None)

    child = followed.until(run.children.filter(status="completed").first)
    assert run.attempts.get(kind="invoke").child_run == child
    assert steps(child) == [("signal_received", "go", "completed")]
    for text in ("A-17", "order = A-17", "order/A 17", handle.run_id):
        assert list(runs_matching(Run.objects.order_by("-queued_at"), environment, text)) == [run], text


def test_open_runs_say_what_they_wait_for(followed, namespace, client):
    unpolled = namespace.start(Wait.run, 0, task_queue="nobody")
    sleeper, parent = namespace.start(Wait.run, 3_600), namespace.start(Parent.run)
    assert followed.reaches(unpolled, "queued").started_at is None
    timer = followed.reaches(sleeper, "sleeping").attempts.get()
    assert (timer.name, timer.wake_at - timer.started_at) == ("trial", timedelta(hours=1))
    child = followed.until(followed.reaches(parent, "waiting").children.filter(status="waiting").first)
    assert not child.attempts.exists()
    listed = client.get("/env/dev/runs/").text
    assert f">{sleeper.id}</td>" in listed
    assert listed.count("For a signal or an update") == 1

    # None of these shows in Temporal's list.
    namespace.run(sleeper.signal(Wait.note, "hello"))
    assert namespace.run(sleeper.execute_update(Wait.double, 4)) == 8
    with pytest.raises(WorkflowUpdateFailedError):
        namespace.run(sleeper.execute_update(Wait.double, -1))
    run = followed.until(followed.runs(sleeper).filter(status="sleeping", attempts__error_type="RangeError").first)
    assert run.attempts.get(name="note").input == '"hello"'
    assert run.attempts.get(kind="update", status="completed").output == "8"

    namespace.run(sleeper.terminate(reason="Not wanted"))
    namespace.run(parent.cancel())
    run = followed.reaches(sleeper, "cancelled")
    assert (run.cancel_reason, run.external_status) == ("Terminated: Not wanted", "Terminated")
    assert run.attempts.get(kind="sleep").status == "cancelled"
    assert followed.reaches(parent, "cancelled").external_status == "Canceled"


def test_attempts_that_were_seen_outlive_the_final_history(followed, namespace):
    broken.update({"visa", "hang visa 1", "hang visa 2", "hang visa 5"})
    handle = namespace.start(Pay.run, "visa", 0)
    wait_for(lambda: [one.status for one in charges(followed.now(handle))] == ["running"])
    broken.remove("hang visa 1")
    wait_for(lambda: [one.status for one in charges(followed.now(handle))] == ["failed", "running"])
    broken.remove("hang visa 2")

    def is_on(attempt):
        return namespace.run(handle.describe()).raw_description.pending_activities[0].attempt == attempt

    wait_for(lambda: is_on(5))
    broken.clear()
    namespace.run(handle.result())
    first, second, fifth = charges(followed.reaches(handle, "completed"))
    assert (first.number, first.error_message, first.latest) == (1, "Declined on attempt 1", False)
    assert first.queued_at <= first.started_at < first.ended_at <= second.started_at
    assert (second.number, second.status, second.ended_at, second.error) == (2, "failed", None, None)
    assert (fifth.number, fifth.latest, fifth.output, fifth.queued_at) == (5, True, '"paid"', None)
    assert fifth.attributes["unrecorded_attempts"] == 2
    assert fifth.attributes["previous_error"] == "ValueError: Declined on attempt 4"


def test_a_retrying_activity_and_crashing_code_are_in_the_error_groups(followed, namespace, client):
    broken.update({"amex", "checkout"})
    paying = namespace.start(Pay.run, "amex", 0, 3_600)
    crashing = namespace.start(Crash.run, "checkout", task_timeout=timedelta(seconds=3))  # when it is tried again
    [attempt] = charges(followed.reaches(paying, "retrying"))
    assert attempt.wake_at - attempt.ended_at > timedelta(minutes=30)
    assert steps(followed.reaches(crashing, "retrying")) == [("function", "Workflow code", "retrying")]
    groups = Failure.objects.values_list("step", "error_type", "is_final")
    assert set(groups) == {("charge", "ValueError", False), ("", "KeyError", False)}
    [retrying_most] = (one.sql for one in TEMPLATES if one.title == "Steps that retry most")
    Attempt.objects.filter(name="charge").update(number=2, started_at=None)  # as when its start was not seen
    assert [row[0] for row in run_query(followed.environment, retrying_most).rows] == ["charge"]
    Attempt.objects.filter(name="charge").update(number=1)
    assert "keeps crashing: KeyError" in client.get("/env/dev/runs/").text

    broken.remove("checkout")
    namespace.run(paying.terminate())
    assert steps(followed.reaches(crashing, "completed")) == [("function", "Workflow code", "completed")]
    assert [(one.status, one.error_type) for one in charges(followed.reaches(paying, "cancelled"))] == [
        ("failed", "ValueError"),
        ("cancelled", None),
    ]
    assert not Failure.objects.exists()


def test_a_reset_recovers_a_failure_and_counts_its_copied_steps_once(followed, namespace):
    broken.add("visa")
    handle = namespace.start(Pay.run, "visa", 3)
    with pytest.raises(WorkflowFailureError):
        namespace.run(handle.result())
    failed = followed.now(handle)
    assert (failed.failed_step, failed.error_type) == ("charge", "ValueError")
    [last] = charges(failed)
    assert (last.number, last.attributes["unrecorded_attempts"], last.step_key) == (3, 2, failed.failed_step_key)

    broken.clear()
    request = ResetWorkflowExecutionRequest(
        namespace=namespace.name,
        workflow_execution=WorkflowExecution(workflow_id=handle.id, run_id=handle.run_id),
        workflow_task_finish_event_id=last.attributes["reset_event_id"],
        request_id="once",
    )
    namespace.run(namespace.client.workflow_service.reset_workflow_execution(request))
    reset = followed.until(failed.replays.filter(status="completed").first)
    assert (reset.original, reset.execution.origin) == (failed, "reset")
    assert reset.queued_at > failed.ended_at
    assert steps(reset) == [("activity", "echo", "completed"), ("activity", "charge", "completed")]
    assert reset.attempts.get(name="echo").kept_from == failed
    assert Attempt.objects.filter(name="echo", started_at__isnull=False).count() == 1
    assert ledger_of(Run.objects.all()).counts == {Recovery.RECOVERED: 1}


def test_retries_are_one_chain_in_any_order_and_continuations_are_only_linked(followed, namespace):
    flaky = namespace.start(Flaky.run, 3, retry_policy=RetryPolicy(timedelta(milliseconds=1), 1))
    counting = namespace.start(Count.run, 1)
    namespace.run(flaky.result())
    run_ids = [flaky.run_id]
    while len(run_ids) < 4:
        history = namespace.run(namespace.client.get_workflow_handle(flaky.id, run_id=run_ids[-1]).fetch_history())
        run_ids.append(history.events[-1].workflow_execution_failed_event_attributes.new_execution_run_id)
    fourth, second, third, first = (sync_now(followed.row, flaky.id, run_ids[place]) for place in (3, 1, 2, 0))
    links = {run.id: (run.replay_of_id, run.original_id) for run in Run.objects.all()}
    assert links == {first: (None, None), second: (first, first), third: (second, first), fourth: (third, first)}
    assert ledger_of(Run.objects.all()).counts == {Recovery.RECOVERED: 1}

    earlier = followed.reaches(counting, "completed")
    later = followed.until(Run.objects.filter(id=earlier.execution.next_id, status="completed").first)
    assert (earlier.external_status, later.output, later.event.payload) == ("ContinuedAsNew", '"done"', '{"args":[0]}')
    assert (later.execution.previous, later.execution.origin, later.replay_of) == (earlier, "continued", None)


def test_payloads_are_exact_and_none_fails_the_sync(followed, namespace):
    exact = r'{"z": 9223372036854775807, "a": "\u0000 \ud83d", "n": 1.10}'
    shown = {
        (b"json/plain", exact.encode()): exact,
        (b"json/plain", b'{"ratio": NaN}'): json.dumps('{"ratio": NaN}'),
        (b"json/plain", b"\xff\x00"): '"\ufffd\\u0000"',
        (b"binary/encrypted", b"\x00" * 1_200): '"encoded, 1,200 bytes (binary/encrypted)"',
        (b"binary/null", b""): "null",
    }
    handles = {
        text: namespace.start(Echo.run, RawValue(Payload(metadata={"encoding": encoding}, data=data)))
        for (encoding, data), text in shown.items()
    }
    for text, handle in handles.items():
        run = followed.reaches(handle, "completed")
        assert run.output == run.attempts.get().output == text
        assert run.event.payload == (text if text == exact else f'{{"args":[{text}]}}')
