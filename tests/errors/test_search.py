"""Lists and ledgers that are narrowed through `Failure`, against what the runs themselves say."""

import random
import re
from datetime import timedelta
from urllib.parse import urlencode

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from access.models import Environment
from db.fields import new_id
from db.queries import run_sql
from runs.errors.membership import FEW
from runs.models import Dismissal, Failure, Run
from tests.support.failures import fail, listed, replay, retry
from tests.support.history import add_function

MESSAGES = ["Délai 503", "délai 504", "100% of_it \\ failed", None]


@pytest.fixture
def history(environment):
    """Some fail long after they were queued, so that the two orders differ."""
    chance = random.Random(1)
    functions = [add_function(environment), add_function(environment, "mail", "depot")]
    fail(add_function(Environment.objects.create(name="other")), MESSAGES[0])
    for _ in range(40):
        minutes = chance.randrange(10, 180, 10)
        lasted = chance.choice([0, 1, minutes - 5]) * 60_000
        run = fail(
            chance.choice(functions), chance.choice(MESSAGES), ago=timedelta(minutes=minutes), duration_ms=lasted
        )
        for status in chance.sample(["failed", "failed", "completed", "cancelled", "waiting"], chance.randrange(3)):
            replay(run, status)
        if chance.random() < 0.2:
            Dismissal.objects.create(chain_id=run.id, actor="Ann", note="")
    return {retry(functions[0], message).id: message for message in MESSAGES[:2] * 3}


def ranges():
    since, until = (timezone.now() - timedelta(minutes=minutes) for minutes in (122, 32))
    return [{}, {"since": since.isoformat()}, {"since": since.isoformat(), "until": until.isoformat()}]


def paged(client, query):
    ids, cursor = [], ""
    while cursor is not None:
        page = client.get("/api/runs", {"limit": 3, "cursor": cursor, **query}).json()
        ids, cursor = ids + [run["run_id"] for run in page["items"]], page["next"]
    return ids


@pytest.mark.parametrize("few", [4, 500], ids=["partly walked", "looked up"])
def test_a_search_pages_through_every_match_in_order(client, history, monkeypatch, few):
    monkeypatch.setattr("runs.errors.membership.FEW", few)
    runs = list(Run.objects.filter(environment__name="dev").order_by("-queued_at", "-id"))
    _, recent, past = ranges()
    searches = [("DÉLAI", {}), ("ai 503", recent), ("bankerr", past), ("délai", past | {"time": "queued"})]
    for text, scope in [*searches, ("% of_it \\", {"function": "mail"})]:
        troubled = listed(client, urlencode({"status": ["failed", "retrying"], **scope}, doseq=True))
        words = {run.id: f"{run.error_type or 'BankError'}\n{history.get(run.id, run.error_message)}" for run in runs}
        expected = [run.id for run in runs if run.id in troubled and text.lower() in words[run.id].lower()]
        assert expected
        assert paged(client, {"error": text, **scope}) == expected, text
    assert listed(client, "error=BankError+délai") == listed(client, "error=d_lai") == set()


def test_a_search_finds_an_error_as_it_was_corrected(client, pay):
    run = fail(pay, "The first words")
    Run.objects.filter(id=run.id).update(error_message="Later ones")
    assert (listed(client, "error=first"), listed(client, "error=later")) == (set(), {run.id})


def test_a_search_finds_a_run_whose_last_retry_fails_while_it_looks(client, pay):
    run, looks = retry(pay, "Timed out"), []

    def fail_after_the_first_look(execute, statement, *rest):
        result = execute(statement, *rest)
        if statement.endswith(f"LIMIT {FEW + 1}") and not looks:
            looks.append(statement)
            Run.objects.filter(id=run.id).update(status="failed", ended_at=timezone.now(), error_message="Timed out")
        return result

    with connection.execute_wrapper(fail_after_the_first_look):
        assert listed(client, "error=timed") == {run.id}
    assert Run.objects.get().status == "failed"


def test_a_ledger_counts_what_its_links_list(client, history):
    group = Failure.objects.filter(environment__name="dev", is_final=True).earliest("failed_at").error_group
    everything, recent, past = ranges()
    scopes = [everything, recent | {"except_app": "depot"}, past, past | {"time": "queued"}]
    for scope in [*scopes, {"error_group": group}, {"status": "retrying"}, {"min_duration": "0ms", "app": "depot"}]:
        ledger = client.get("/api/runs/ledger", scope).json()
        ledger["all"] = ledger.pop("failed")
        assert ledger == {state: len(listed(client, urlencode(scope | {"recovery": state}))) for state in ledger}, scope


def test_each_group_has_the_ledger_of_its_runs(client, history):
    for scope in ranges():
        found = client.get("/api/errors", scope).json()
        counted = {name: found[name] for name in ("since", "until") if found[name]}
        assert sum(group["ledger"]["failed"] for group in found["items"]) > 10
        for group in found["items"]:
            of_runs = counted | {"error_group": group["error_group"], "min_duration": "0ms"}
            assert group["ledger"] == client.get("/api/runs/ledger", of_runs).json()


def test_a_new_incident_is_not_compared_with_each_of_its_replays(client, pay):
    """The statistics know of neither the group nor any replay."""

    def copy(run, times):
        fields = Run.objects.values().get(id=run.id)
        return Run.objects.bulk_create(Run(**fields | {"id": new_id()}) for _ in range(times))

    copy(fail(pay, "An old error"), 1000)
    run_sql("ANALYZE runs_run, runs_failure, runs_dismissal")
    first = fail(pay, "A new one")
    for run in copy(first, 40):
        replay(run, "running")
    group = Failure.objects.get(run=first).error_group
    with CaptureQueriesContext(connection) as queries:
        assert client.get(f"/api/runs/ledger?error_group={group}").json()["replaying"] == 40
    plan = run_sql(f"EXPLAIN ANALYZE {next(one['sql'] for one in queries if 'runs_remedy' in one['sql'])}")
    assert sum(map(int, re.findall(r"Removed by Join Filter: (\d+)", str(plan)))) < 40
