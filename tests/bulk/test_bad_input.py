import pytest

from runs.filters import RunFilter
from runs.models import BulkAction

ODD = ["\0", "a\ud83d", "9" * 30, "0001-01-01T00:00:00+23:00"]


@pytest.mark.parametrize("odd", ODD, ids=ascii)
def test_odd_text_is_never_a_server_error(incident, odd):
    client, (run_id,) = incident.client, incident.fail(1)
    client.raise_request_exception = False
    quoted = "".join(f"%{byte:02X}" for byte in odd.encode(errors="surrogatepass"))
    draft = incident.start(dry_run=True)["id"]

    def post_form(path, body):
        return client.post(f"/env/dev/{path}", body, content_type="application/x-www-form-urlencoded")

    answers = {
        "ids": incident.post(action="replay", run_ids=[odd]),
        "unknown": incident.post(action="replay", filter={odd: odd}),
        "ticked": post_form("bulk/draft/", f"verb=replay&runs={quoted}"),
        "id": client.get(f"/api/bulk/{quoted}"),
        "page": client.get(f"/env/dev/bulk/{quoted}/"),
        "result": client.get(f"/api/bulk/{draft}/runs?result={quoted}"),
        "cursor": client.get(f"/api/bulk/{draft}/runs?cursor={quoted}"),
        "seen_at": post_form(f"runs/{run_id}/dismiss/", f"seen_at={quoted}"),
        "no body": client.post("/api/bulk", "", content_type="application/json"),
    }
    for name in RunFilter.base_filters:
        answers[f"API {name}"] = incident.post(action="replay", filter={name: odd}, dry_run=True)
        answers[f"page {name}"] = post_form("bulk/draft/", f"verb=replay&query={name}%3D{quoted}")
    for name in ("canary", "rate", "brake", "reason"):
        answers[f"start {name}"] = incident.post(**{name: odd}, action="cancel", filter={"status": "queued"})
        answers[f"draft {name}"] = incident.post(**{name: odd}, action="replay", run_ids=[run_id], dry_run=True)
        answers[f"confirm {name}"] = post_form(f"bulk/{draft}/start/", f"{name}={quoted}")
    answers["note"] = client.post(f"/api/runs/{run_id}/dismiss", {"note": odd}, content_type="application/json")
    assert answers["ticked"].status_code == 400
    assert [name for name, answer in answers.items() if answer.status_code >= 500] == []


@pytest.mark.parametrize("chosen", [{"last": " all"}, {"except_app": "shpo"}, {"except_app": ["shop ", "shop"]}])
def test_a_filter_that_would_leave_nothing_out_by_mistake_is_refused(incident, chosen):
    assert incident.post(action="cancel", filter=chosen).status_code == 400
    assert not BulkAction.objects.exists()


@pytest.mark.parametrize(("time", "is_warned"), [("ended", True), ("queued", False)])
def test_a_cancellation_says_if_it_takes_runs_from_outside_its_range(incident, time, is_warned):
    incident.engine.send(), incident.engine.route()
    incident.engine.pass_time(days=3)
    incident.engine.send(), incident.engine.route()
    draft = incident.start("cancel", filter={"last": "5m", "time": time}, dry_run=True)
    page = incident.client.get(f"/env/dev/bulk/{draft['id']}/").text
    assert ("1 of these was queued outside the time range" in page) == is_warned == bool(draft["caution"])
