from runs.bulk import forms
from runs.models import BulkAction, Run
from tests.support.engine import errored, function, ran, sleep, wait


def test_every_open_status_is_cancelled_and_ended_runs_are_counted_apart(incident):
    engine = incident.engine
    engine.register(function(retries=3))
    for _ in range(6):
        engine.send()
    running, retrying, sleeping, waiting, ended, late = engine.claim()
    engine.answer(retrying, [errored("a")], retry_after="600")
    engine.answer(sleeping, [sleep("nap", "1h")]), engine.answer(waiting, [wait("ok", "ok")]), engine.finish(ended)
    engine.send(ts=4_000_000_000_000), engine.route()
    started = incident.start("cancel", filter={"function": "work"}, reason="Wrong prices")
    engine.finish(late)
    found = incident.finish(started)
    assert (found["total"], found["done"], found["skipped"]) == (7, 5, 2)
    assert engine.answer(running, [ran("a")]) == []
    reasons = Run.objects.filter(status="cancelled").values_list("cancel_reason", flat=True)
    assert list(reasons) == ["Cancelled in bulk by JSON API: Wrong prices"] * 5


def test_a_rest_cancellation_is_a_bulk_action(incident):
    call = incident.engine.start()
    rule = {"app_id": "shop", "function_id": "work", "started_before": incident.engine.run(call).queued_at.isoformat()}
    assert incident.client.post("/v1/cancellations", rule, content_type="application/json").status_code == 200
    (action,) = incident.client.get("/api/bulk").json()["items"]
    assert (action["actor"], action["state"], action["done"]) == ("REST API", "finished", 1)


def test_a_large_action_needs_its_count_typed(incident, client, monkeypatch):
    monkeypatch.setattr(forms, "TYPED_ABOVE", 1)
    incident.engine.send(), incident.engine.send(), incident.engine.route()
    url = client.post("/env/dev/bulk/draft/", {"verb": "cancel", "query": "status=queued"}).url
    refused = client.post(f"{url}start/", {"count": "3", "reason": "<b>Kept</b>"})
    assert (refused.status_code, BulkAction.objects.get().state) == (400, "draft")
    assert all(text in refused.text for text in ("Type 2 to confirm.", "&lt;b&gt;Kept"))
    client.post(f"{url}start/", {"count": "2", "reason": "<b>Kept</b>"})
    for page in (url, "/env/dev/bulk/", "/env/dev/settings/audit/"):
        assert "&lt;b&gt;Kept" in client.get(page).text
    for form in ({"query": "last=all"}, {"runs": "", "query": "status=queued"}, {}):
        assert client.post("/env/dev/bulk/draft/", {"verb": "cancel", **form}).status_code == 400
