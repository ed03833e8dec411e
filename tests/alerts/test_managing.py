"""Rules through the JSON API and the pages."""

from datetime import timedelta

from access.models import AuditEntry, Environment, Role
from insights.alerts.forms import new_rule
from insights.alerts.models import Alert, Rule
from tests.support.access import logged_in, with_token
from tests.support.history import add_function

EARLIER = timedelta(minutes=2)


def call(client, path, body=None, method="post"):
    return getattr(client, method)(f"/api/{path}", body or "", content_type="application/json").json()


def test_a_rule_s_life_through_the_api(watch, pay, client):
    watch.channel(), watch.runs(pay, failed=5, completed=5, ago=EARLIER)
    rule = call(client, "alert-rules", {"kind": "failure_rate", "function": "pay", "min_runs": 10, "channels": ["ops"]})
    assert (rule["state"], rule["value"], rule["threshold"], rule["window"]) == ("firing", 0.5, 0.05, "15m")
    own, (alert,) = f"alert-rules/{rule['rule_id']}", client.get("/api/alerts?state=firing").json()["items"]
    assert alert["causes"] == [
        {"app": "shop", "function": "pay", "value": 0.5, "sentence": alert["sentence"], "href": alert["href"]}
    ]
    assert call(client, f"alerts/{alert['alert_id']}/close")["status"] == 409

    assert call(client, f"{own}/mute", {"duration": "2h", "reason": "Known"})["muted_until"]
    assert call(client, f"{own}/mute").items() >= {"muted": True, "muted_until": None}.items()
    assert not call(client, f"{own}/unmute")["muted"]
    changed = call(client, own, {"threshold": 0.9}, "patch")
    assert (changed["title"], changed["min_runs"], changed["channels"]) == ("Failure rate over 90% in pay", 10, ["ops"])
    assert call(client, f"alerts/{alert['alert_id']}/close")["ending"] == "Closed by JSON API."
    assert call(client, own, method="delete")["state"] == "ok"
    assert client.get(f"/api/{own}").status_code == 404
    assert client.get("/api/alerts?state=resolved").json()["items"][0]["rule_id"] is None
    assert "Closed by JSON API." in client.get(f"/env/dev/alerts/{alert['alert_id']}/").text
    assert (watch.headings(), AuditEntry.objects.count()) == (["Firing", "Resolved"], 7)


def test_a_wrong_rule_is_refused_with_its_cause(pay, client):
    call(client, "alert-rules", {"kind": "backlog"})
    for body, cause in [
        ({"kind": "latency"}, "kind: Choose from failure_rate"),
        ({"kind": "backlog"}, "already a rule"),
        ({"kind": "backlog", "window": "5m"}, "window: A backlog rule does not take this."),
        ({"kind": "backlog", "threshold": float("nan")}, "NaN"),
        ({"kind": "backlog", "functoin": "pay"}, "functoin"),
        ({"kind": "backlog", "function": "pya"}, 'no function with the id "pya"'),
        ({"kind": "backlog", "app": "a\0\ud83d"}, "app"),
        ({"kind": "backlog", "channels": ["ops"]}, 'no channel named "ops"'),
        ({"kind": "failure_rate", "threshold": 5}, "less than or equal to 1"),
        ({"kind": "failure_rate", "min_runs": 2**63}, "min_runs"),
        ({"kind": "p99", "window": "90s"}, "whole minutes, from 1m to 1d"),
        ({"kind": "p99", "window": "999999999d"}, "window"),
        ({"kind": "quiet_event", "event": "x" * 5000}, "at most 1000"),
    ]:
        answer = call(client, "alert-rules", body)
        assert (answer.get("status"), cause in answer["error"]) == (400, True), answer
    assert Rule.objects.count() == 1


def test_suggestions_are_added_once_and_the_page_uses_its_own_units(watch, environment, client):
    watch.runs(add_function(environment, "<i>pay"), failed=3, ago=EARLIER)
    for only in ("p99", "p99", "", ""):
        page = client.post("/env/dev/alerts/rules/suggested/", {"only": only}, follow=True).text
    titles = ["p99 duration over 30s", "Failure rate over 5%", "Failure rate 100%", "Backlog over 1,000"]
    assert [rule.title for rule in Rule.objects.all()] == titles
    assert Alert.objects.get().title == "Failure rate 100%"
    assert ("Suggested" in page, "<i>pay" in page, "&lt;i&gt;pay" in page) == (False, False, True)
    own = f"/env/dev/alerts/rules/{Rule.objects.first().id}/"
    assert 'value="30"' in client.get(own).text
    client.post(own, {"threshold": "0.7", "window": "2h", "min_runs": "1"})
    assert Rule.objects.values_list("threshold", "window").first() == (700, timedelta(hours=2))


def test_roles_and_environments(watch, environment, settings):
    foreign = new_rule(Environment.objects.create(name="staging"), "backlog")
    foreign.save()
    mute = f"/env/dev/alerts/rules/{watch.rule().id}/mute/"
    viewer, operator = (logged_in(settings, environment, role) for role in (Role.VIEWER, Role.OPERATOR))
    assert (viewer.get("/env/dev/alerts/").status_code, viewer.post(mute).status_code) == (200, 403)
    assert (operator.post(mute).status_code, operator.get("/env/dev/settings/channels/").status_code) == (302, 403)
    assert call(with_token(settings, environment, Role.OPERATOR), f"alert-rules/{foreign.id}/mute")["status"] == 404
