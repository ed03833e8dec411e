from access.audit import record_for_site
from access.models import Role
from tests.support.access import logged_in, site_admin, with_token

LOG = "/env/dev/settings/audit/"


def test_the_log_says_who_did_what_to_which_runs_and_why(settings, engine):
    alone, among = engine.start().run_id, engine.start().run_id
    operator, api = (
        logged_in(settings, engine.environment, Role.OPERATOR),
        with_token(settings, engine.environment, Role.OPERATOR),
    )
    operator.post(f"/env/dev/runs/{alone}/cancel/", {"reason": "A <b>test</b> order"})
    api.post("/api/bulk", {"action": "cancel", "run_ids": [among]}, "application/json")
    operator.post("/env/dev/events/send/", {"name": "order/placed", "payload": "{}"})
    (event_id,) = api.post("/api/events", {"name": "order/paid"}, "application/json").json()["ids"]
    for _ in range(2):  # a form that arrives twice sends one event
        operator.post(f"/env/dev/events/{event_id}/send/", {"new_id": "0" * 26})
    operator.post("/env/dev/events/webhooks/new/", {"label": "shop", "event_name": "shop"})

    def found(**filters):
        on_page = [entry.summary for entry in operator.get(LOG, filters).context["page"].items]
        assert on_page == [entry["summary"] for entry in api.get("/api/audit", filters).json()["items"]]
        return on_page

    assert found(run=alone) == found(q="TEST") == ["Cancel a run of work"]
    assert found(run=among) == found(actor="Token operator")[1:] == ["Cancel 1 run"]
    assert found(verb="send") == [f"Send 1 event: order/{name}" for name in ("paid", "paid", "placed")]
    assert found(until="2020-01-01T00:00:00Z") == []
    assert found()[0] == 'Create the webhook "shop"'
    assert "A &lt;b&gt;test&lt;/b&gt; order" in operator.get(LOG).text
    assert api.get("/api/audit?who=me").status_code == 400


def test_only_a_site_admin_reads_about_users(settings, environment):
    record_for_site("root", "add user", "Add the user support")
    assert "Add the user support" in site_admin(settings).get(LOG).text
    assert "Add the user support" not in logged_in(settings, environment, Role.ADMIN).get(LOG).text
    assert with_token(settings, environment, Role.ADMIN).get("/api/audit").json()["items"] == []
