from datetime import datetime, timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from access.models import Environment
from runs.models import Failure, Run, Sync
from runs.rollups.compaction import compact
from tests.support.failures import counts_and_their_lists, fail, listed, replay, retry
from tests.support.history import RandomHistory, add_function, add_step


def groups(client, query=""):
    return client.get(f"/api/errors?{query}").json()["items"]


def patterns(client, query=""):
    return [group["pattern"] for group in groups(client, query)]


def test_failures_group_by_function_step_label_type_and_pattern(client, pay):
    same = [fail(pay, f"Order ord_{n}a answered 503", f"email-{n}") for n in (10482, 77120)]
    fail(pay, "Order ord_1a answered 401", "email-10482")
    fail(pay, "Order ord_1a answered 503", "charge")
    fail(pay, "Order ord_1a answered 503", "email-10482", "OtherError")
    fail(add_function(pay.app.environment, "mail"), "Order ord_1a answered 503", "email-10482")
    first, *others = groups(client)
    assert (first["failed"], first["step"], first["pattern"]) == (2, "email-*", "Order ord_* answered 503")
    assert [group["failed"] for group in others] == [1] * 4
    assert listed(client, f"error_group={first['error_group']}") == {run.id for run in same}


@pytest.mark.parametrize("few", [0, 500], ids=["walking", "looking up"])
def test_retrying_runs_are_counted_apart(client, pay, monkeypatch, few):
    monkeypatch.setattr("runs.errors.membership.FEW", few)
    failed, retrying = fail(pay), retry(pay)
    add_step(retrying, "other", status="retrying", error_message="The bank answered 401")
    retry(pay, status="running")
    bank, other = groups(client)
    assert [(group["failed"], group["retrying"]) for group in (bank, other)] == [(1, 1), (0, 1)]
    assert listed(client, f"error_group={bank['error_group']}") == {failed.id, retrying.id}
    assert "Cancel 1 retrying" in client.get(f"/env/dev/errors/{other['error_group']}/").text

    # Its source leaves the attempts as they were.
    Run.objects.filter(id=retrying.id).update(status="failed", ended_at=timezone.now(), error_message="Gave up")
    assert listed(client, f"error_group={bank['error_group']}") == {failed.id}
    assert {(group["failed"], group["retrying"]) for group in groups(client)} == {(1, 0)}


def test_a_corrected_or_deleted_run_leaves_its_group(client, pay):
    corrected, cleared, deleted = (fail(pay) for _ in range(3))
    compact()
    Run.objects.filter(id=corrected.id).update(error_message="Late news")
    Run.objects.filter(id=cleared.id).update(status="completed")
    deleted.delete()
    assert [(group["pattern"], group["failed"]) for group in groups(client)] == [("Late news", 1)]
    assert Failure.objects.count() == 1


@pytest.mark.parametrize("last", ["1h", "7d", "all"])
def test_every_count_equals_its_list(client, environment, last):
    history = RandomHistory(environment, seed=5)
    history.play(120)
    for run in Run.objects.filter(status="failed").order_by("id")[:12]:
        replay(run, history.random.choice(["failed", "completed", "queued"]))
    retry(history.functions[0])
    found = counts_and_their_lists(client, f"/env/dev/errors/?last={last}")
    assert len(found) > 8
    assert [int(words.split()[0]) for words, _ in found] == [rows for _, rows in found]


def test_first_seen_ignores_the_range_and_names_the_sync_before_it(client, pay):
    first, last = fail(pay, ago=timedelta(days=3)), fail(pay)
    syncs = [(80, ""), (74, ""), (73, "Refused"), (2, "")]
    for hours, error in syncs:
        made_at = first.ended_at + timedelta(hours=72 - hours)
        Sync.objects.create(environment=first.environment, app=pay.app, error=error, created_at=made_at)
    [group] = groups(client, "last=1h")
    moments = [first.ended_at, last.ended_at, first.ended_at - timedelta(hours=2)]
    assert [datetime.fromisoformat(group[f"{name}_at"]) for name in ("first_seen", "last_seen", "synced")] == moments
    assert group["failed"] == sum(group["trend"]) == 1
    page = f"/env/dev/errors/{group['error_group']}/"
    assert "1 more is unrecovered outside this range" in client.get(page).text
    assert "outside this range" not in client.get(f"{page}?last=7d").text


def test_filters_and_sorting(client, pay):
    for _ in range(3):
        replay(fail(pay, "answered 503", ago=timedelta(hours=3)), "completed")
    fail(pay, "answered 401", ago=timedelta(hours=9))
    fail(pay, "answered 401", ago=timedelta(minutes=2))
    fail(add_function(pay.app.environment, "mail", "depot"), "answered 429", ago=timedelta(minutes=30))
    retry(pay, "answered 429")
    orders = {
        "": "503 401 429 429",
        "sort=unrecovered&function=pay&q=0": "401 503",
        "sort=last_seen": "401 429 429 503",
        "sort=first_seen": "429 429 503 401",
        "sort=retrying&limit=1": "429",
        "error_class=authentication": "401",
        "app=depot": "429",
        "q=MAIL": "429",
        "last=1h&q=503": "",
    }
    assert {query: " ".join(one[-3:] for one in patterns(client, query)) for query in orders} == orders


def test_many_groups_come_a_page_at_a_time_in_a_fixed_number_of_queries(client, pay):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            assert client.get("/env/dev/errors/").status_code == 200
        return len(captured)

    fail(pay)
    few = queries()
    for number in range(1, 60):
        fail(pay, f"exit code {number}")
    assert queries() == few
    first = client.get("/api/errors").json()
    rest = patterns(client, f"cursor={first['next']}")
    assert (len(first["items"]), len({*rest, *(group["pattern"] for group in first["items"])})) == (50, 60)


@pytest.mark.parametrize(
    "url",
    [
        "errors?error_class=odd",
        "errors?status=failed",
        "errors?cursor=x",
        "runs?error_group=x",
        "runs/ledger?recovery=x",
    ],
)
def test_a_filter_that_cannot_be_applied_is_refused(client, environment, url):
    assert client.get(f"/api/{url}").status_code == 400


def test_a_group_stays_in_its_environment_and_its_text_stays_text(client, pay):
    fail(pay, "<script>a</script>", "<script>b", "<script>c")
    fail(add_function(Environment.objects.create(name="other")))
    ours, theirs = (Failure.objects.get(environment__name=name).error_group for name in ("dev", "other"))
    assert len(groups(client)) == 1
    assert listed(client, f"error_group={theirs}") == set()
    assert client.get(f"/env/dev/errors/{theirs}/").status_code == 404
    for url in ("/errors/", f"/errors/{ours}/"):
        text = client.get(url, follow=True).text
        assert "&lt;script&gt;a" in text
        assert "<script>" not in text
