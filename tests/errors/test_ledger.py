from datetime import timedelta

import pytest
from django.utils import timezone

from access.models import AuditEntry, Environment
from runs.models import Dismissal, Failure
from tests.support.failures import counts_and_their_lists, fail, listed, replay
from tests.support.history import add_function, add_run


@pytest.fixture
def chains(pay):
    """For each state, the runs that stand for the chains in it."""
    late, replaying, dismissed, again, cancelled, untouched = (fail(pay) for _ in range(6))
    second_try = replay(late, "failed", ago=timedelta(minutes=3))
    replay(second_try, "completed")
    replay(replaying, "sleeping")
    for run in (late, replaying, dismissed):
        Dismissal.objects.create(chain_id=run.id, actor="Ann", note="Refunded by hand")
    twin = replay(again, "failed")
    last_try = replay(twin, "failed", queued_at=twin.queued_at)
    replay(cancelled, "cancelled")
    add_run(pay)
    return {
        "recovered": {second_try.id},
        "replaying": {replaying.id},
        "dismissed": {dismissed.id},
        "failed_again": {max(twin.id, last_try.id)},
        "not_replayed": {cancelled.id, untouched.id},
    }


def post(client, url, **body):
    return client.post(f"/api/runs/{url}", body, content_type="application/json")


@pytest.mark.parametrize("few", [0, 500], ids=["walked", "looked up"])
def test_each_chain_is_counted_and_listed_once(client, chains, monkeypatch, few):
    monkeypatch.setattr("runs.ledger.FEW", few)
    assert {state: listed(client, f"recovery={state}") for state in chains} == chains
    assert listed(client, "recovery=unrecovered") == chains["failed_again"] | chains["not_replayed"]
    counts = {state: len(runs) for state, runs in chains.items()}
    assert client.get("/api/runs/ledger").json() == {"failed": 6, "unrecovered": 3, **counts}


def test_the_sentence_links_each_number_to_its_rows(client, chains):
    sentence = [("6 failed", 6), ("1 recovered", 1), ("1 dismissed", 1), ("1 being replayed", 1)]
    sentence += [("1 failed again", 1), ("2 not replayed", 2)]
    group = Failure.objects.first().error_group
    assert counts_and_their_lists(client, f"/env/dev/errors/{group}/") == [("9", 9), *sentence]
    fragment = "/env/dev/errors/ledger/?status=failed&status=retrying&recovery=dismissed&last=1h"
    assert counts_and_their_lists(client, fragment) == [*sentence, ("Show 3 unrecovered", 3)]


def test_a_chain_stays_in_a_filter_that_its_replay_is_not_in(client, pay):
    first = fail(pay, "The first error")
    replay(first, "failed", message="Another one")
    assert listed(client, "error=first&recovery=failed_again") == {first.id}
    assert client.get("/api/runs/ledger?function=none").json()["failed"] == 0


@pytest.mark.parametrize(
    ("query", "has_ledger"), [("status=failed", True), ("error=503", True), ("", False), ("status=retrying", False)]
)
def test_the_runs_list_has_a_ledger_when_it_is_about_failures(client, pay, query, has_ledger):
    replay(fail(pay), "completed")
    text = client.get(f"/env/dev/runs/?{query}").text
    assert ("errors/ledger/" in text) == has_ledger
    assert ("Recovered" in text.partition("<tbody")[2]) == (query != "status=retrying")


def test_dismissing_one_run_dismisses_its_chain_until_it_is_undone(client, pay):
    first = fail(pay)
    second = replay(first, "failed")
    assert post(client, f"{second.id}/dismiss", note="<b>Paid</b> by hand").json()["state"] == "dismissed"
    assert client.get(f"/api/runs/{first.id}/recovery").json()["dismissal"]["actor"] == "JSON API"
    assert "&lt;b&gt;Paid&lt;/b&gt; by hand" in client.get(f"/env/dev/runs/{first.id}/").text
    assert post(client, f"{first.id}/dismiss", note="Again").status_code == 409
    undone = post(client, f"{first.id}/undismiss").json()
    assert (undone["state"], undone["replay_id"]) == ("failed_again", second.id)
    assert list(AuditEntry.objects.order_by("created_at").values_list("verb", "reason", "links")) == [
        ("dismiss", "<b>Paid</b> by hand", [["run", second.id]]),
        ("undismiss", "", [["run", first.id]]),
    ]


def test_a_filter_dismisses_only_what_is_unrecovered_in_its_environment(client, chains):
    elsewhere = fail(add_function(Environment.objects.create(name="other")))
    assert post(client, "dismiss?error=503", note="100% test orders").json() == {"count": 3}
    assert client.get("/api/runs/ledger").json()["dismissed"] == 4
    assert Dismissal.objects.filter(note="Refunded by hand").count() == 3
    assert not Dismissal.objects.filter(chain_id=elsewhere.id).exists()
    assert post(client, f"{elsewhere.id}/dismiss", note="No").status_code == 404
    assert AuditEntry.objects.get().summary == "Dismissed 3 failures matching error=503"
    assert post(client, "undismiss?error=503").json() == {"count": 4}


def test_no_filter_a_bad_one_or_no_note_dismisses_nothing(client, pay):
    fail(pay)
    for query in ("", "last=all", "error=", "sort=oldest", "eror=503", "error_group=x"):
        assert post(client, f"dismiss?{query}", note="Why").status_code == 400, query
        assert client.post(f"/env/dev/errors/dismiss/?{query}", {"note": "Why"}).status_code == 400, query
    for note in (" ", "x" * 1001):
        assert post(client, "dismiss?error=503", note=note).status_code == 400
    assert post(client, "dismiss?function=none", note="Why").status_code == 409
    assert not Dismissal.objects.exists()
    assert not AuditEntry.objects.exists()


def test_a_failure_that_came_after_the_confirmation_is_not_dismissed(client, pay):
    seen, seen_at = fail(pay), timezone.now() - timedelta(minutes=2)
    fail(pay, ago=timedelta(minutes=1))
    client.post("/env/dev/errors/dismiss/?status=failed", {"note": "Old", "seen_at": seen_at.isoformat()})
    assert Dismissal.objects.get().chain_id == seen.id
