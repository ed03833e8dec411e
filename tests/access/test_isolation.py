"""Two full environments, and an admin of one who tries every route with the other's ids.

The routes come from the URL map. One that takes a new kind of id fails here until `Tenant` makes such a thing.
"""

import json
import re
from urllib.parse import urlencode

import pytest
from django.db import connection
from django.test import Client
from django.utils import timezone
from ulid import ULID

from access.audit import Actor
from access.keys import add_key
from access.models import Environment, Key, Role
from access.rules import SITE_ADMIN
from access.secrets import encrypt
from engine.models import Wait
from engine.syncing.history import record_sync
from insights.models import PastQuery, SavedQuery
from runs.models import Function, Run
from runs.rollups.compaction import compact
from sources.temporal.namespaces.actions import Settings, add_namespace
from tests.support import spans
from tests.support.access import logged_in, routes, with_token
from tests.support.engine import ERROR, Engine, function, invoke, signal, wait
from tests.support.transfer import exported, imported

pytestmark = pytest.mark.filterwarnings("ignore:StreamingHttpResponse must consume")

PARAMETER = re.compile(r"([\w-]+)/<(path)?[^>]+>")
# What follows these words in a path names nothing of an environment.
PLAIN = {"env", "charts", "cells", "history"}
# Enough for each view to get as far as looking its id up.
BODIES = {
    "deliver": {"step_id": "w", "event_id": "none"},
    "dismiss": {"note": "Refunded"},
    "metadata": {"metadata": []},
    "query": {"name": "state"},
    "signal": {"name": "go"},
}
FORM = {"name": "go", "seen_at": "2100-01-01T00:00Z", "step": "w", "step_id": "w", "event_id": "none"}


class Tenant:
    """An environment with one of everything, each named with its `mark`, and clients that are admin of it alone."""

    def __init__(self, settings, environment, mark):
        self.environment, self.mark, self.engine = environment, mark, Engine(environment)
        self.pages = logged_in(settings, environment, Role.ADMIN, f"admin{environment.id}")
        self.api = with_token(settings, environment, Role.ADMIN)
        signing_key = add_key(environment, Key.Kind.SIGNING, mark.encode().hex(), name=mark)
        self.rest = Client(headers={"Authorization": f"Bearer {mark.encode().hex()}"})
        self.ids = {"keys": signing_key.id, **self._add_runs()}
        self.ids |= self._add_alerts() | self._add_the_rest()

    def _add_runs(self):
        engine, mark = self.engine, self.mark
        engine.register(
            function(mark, mark, app=mark),
            function(f"{mark}-cron", app=mark, triggers=[{"cron": "0 0 1 1 *"}]),
            app=mark,
        )
        event_id, _ = (engine.send(mark, {"order": mark}) for _ in range(2))
        failing, waiting = sorted(engine.claim(), key=lambda call: engine.run(call).event_id != event_id)
        run = engine.fail(failing, {**ERROR, "message": f"{mark} declined"})
        engine.answer(waiting, [wait("w", f"{mark}-paid")])
        record_sync(self.environment, run.function.app.url, f"{mark} is down", run.function.app)  # for a diagnosis
        compact()
        return {
            "runs": run.id,
            "events": event_id,
            "functions": run.function_id,
            "functions/path": mark,
            "invoke/path": f"{mark}-{mark}",
            "apps": run.function.app_id,
            "apps/path": mark,
        }

    def _add_alerts(self):
        environment, mark = self.environment, self.mark
        channel = environment.channels.create(
            name=mark, service="JSON", encrypted_url=encrypt("json://127.0.0.1:1"), error=mark
        )
        rule = self.post("/api/alert-rules", {"kind": "backlog", "function": mark, "threshold": 1, "channels": [mark]})
        alert = environment.alerts.create(rule_id=rule["rule_id"], title=mark, fired_at=timezone.now())
        return {"channels": channel.id, "rules": rule["rule_id"], "alert-rules": rule["rule_id"], "alerts": alert.id}

    def _add_the_rest(self):
        environment, mark = self.environment, self.mark
        rule = {"app_id": mark, "function_id": mark, "started_before": timezone.now(), "if": "false"}
        one_run = f'{{"id": "{mark}", "function": "{mark}", "status": "completed", "ended_at": "2020-01-01T00:00:00Z"}}'
        imported(environment, one_run)
        self.pages.post(
            f"/env/{environment.name}/insights/run/", {"sql": "SELECT run_id, function_id FROM function_runs"}
        )
        draft = {"action": "replay", "filter": {"status": "failed"}, "dry_run": True}
        return {
            "errors": self.api.get("/api/errors").json()["items"][0]["error_group"],
            "bulk": self.post("/api/bulk", draft)["id"],
            "webhooks": self.post("/api/webhooks", {"label": mark, "event_name": mark})["webhook_id"],
            "cancellations": self.post("/v1/cancellations", rule)["data"]["id"],
            "temporal": add_namespace(Actor(environment, mark), Settings("127.0.0.1:1", mark)).id,
            "import": environment.audit_entries.get(verb="import").links[0][1],
            "saved": SavedQuery.objects.create(environment=environment, name=mark, sql=mark, is_shared=True).id,
            "results": PastQuery.objects.get(environment=environment).id,
        }

    def client_for(self, url):
        return self.pages if url.startswith("/env/") else self.rest if re.match("/(v.|fn|invoke)/", url) else self.api

    def post(self, url, body):
        answer = self.client_for(url).post(url, body, "application/json")
        assert answer.status_code < 300, answer.text
        return answer.json()

    def ask(self, method, url):
        if method != "GET" and url.startswith("/env/"):
            return self.pages.generic(method, url, urlencode(FORM), "application/x-www-form-urlencoded")
        request = getattr(self.client_for(url), method.lower())
        return (
            request(url, follow=True)
            if method == "GET"
            else request(url, BODIES.get(url.rpartition("/")[2], {}), "application/json")
        )

    def address(self, route, environment=None):
        """With this one's ids, under its own environment or another's."""

        def fill(found):
            word = found[1]
            plain = {"env": (environment or self.environment).name, "charts": "volume"}.get(word, 1)
            return f"{word}/{plain if word in PLAIN else self.ids['/'.join(filter(None, found.groups()))]}"

        return re.sub("<[^>]+>", "1", PARAMETER.sub(fill, route))


@pytest.fixture
def tenants(settings, environment):
    return Tenant(settings, environment, "heron"), Tenant(settings, Environment.objects.create(name="other"), "zebra")


def scoped_routes():
    """Each route that belongs to one environment, and whether it takes the id of something there."""
    for route, view in dict(routes()).items():
        if view.access_rule not in ("public", "login", SITE_ADMIN) and route not in ("/api/", "/api/openapi.json"):
            yield route, any(word not in PLAIN for word, _ in PARAMETER.findall(route))


def text_of(answer):
    return b"".join(answer).decode()


def everything():
    rows = [
        f"SELECT '{table}', one::text FROM {table} AS one" for table in connection.introspection.django_table_names()
    ]
    with connection.cursor() as cursor:
        return set(cursor.execute(" UNION ALL ".join(rows)))


def test_no_route_shows_or_changes_anything_of_another_environment(tenants):
    home, other = tenants
    home.ask("GET", "/metrics")  # the first scrape notes its counters
    before, breaches = everything(), []
    secrets = [other.mark, *(one for one in other.ids.values() if isinstance(one, str))]
    for route, takes_id in scoped_routes():
        if route.startswith("/env/") and home.ask("GET", url := other.address(route)).status_code != 404:
            breaches.append(("GET", url))
        url = other.address(route, home.environment)
        for method in ("GET", "POST", "PATCH", "DELETE") if takes_id else ("GET",):
            answer = home.ask(method, url)
            text, is_list = text_of(answer), not takes_id or getattr(answer, "redirect_chain", None)
            # A refusal may repeat what was asked for. A panel that has nothing to say is empty.
            is_refused = answer.status_code in (404, 405) or not text.strip()
            if any(one in text for one in secrets if one not in url) or not (is_refused or is_list):
                breaches.append((method, url, answer.status_code))
    assert breaches == []
    assert everything() ^ before == set()

    # The ids above were real ones: each kind opens something for its owner.
    for kind in other.ids.keys() - {"keys", "invoke/path", "cancellations", "temporal"}:  # these have no GET
        taking = [route for route, _ in scoped_routes() if (*kind.split("/"), "")[:2] in PARAMETER.findall(route)]
        assert any(other.ask("GET", other.address(route)).status_code < 400 for route in taking), kind


def test_no_filter_search_or_query_finds_another_environment(tenants):
    def found(asker, owner):
        page, run_id = f"/env/{asker.environment.name}", owner.ids["runs"]
        lists = [f"{page}/{path}q={owner.mark}" for path in ("search/?", "search/suggestions/?", "runs/?", "events/?")]
        lists += [f"/api/runs?{name}={owner.mark}" for name in ("function", "app", "q")]
        lists += [f"/api/events?name={owner.mark}", f"/v1/events?name={owner.mark}"]
        ids = [run_id, owner.ids["events"], f"/functions/{owner.ids['functions']}/"]
        hits = {url: any(one in text_of(asker.ask("GET", url)) for one in ids) for url in lists}
        hits |= {url: owner.mark in text_of(asker.ask("GET", url)) for url in ("/metrics", f"{page}/attention/")}
        hits["pasted id"] = asker.pages.get(f"{page}/search/?q={run_id}").status_code == 302
        for view in ("events", "function_runs", "function_steps", "step_attempts"):
            hits[view] = owner.mark in str(asker.post("/api/insights", {"sql": f"SELECT * FROM {view}"})["rows"])
        draft = {"action": "replay", "run_ids": [run_id], "dry_run": True}
        hits["bulk"] = asker.api.post("/api/bulk", draft, "application/json").json().get("total") == 1
        rule = {"kind": "quiet_event", "event": "go", "window": "1h", "channels": [owner.mark]}
        hits["channel"] = asker.api.post("/api/alert-rules", rule, "application/json").status_code == 200
        return hits

    home, other = tenants
    assert [way for way, is_found in found(other, other).items() if not is_found] == []
    assert [way for way, is_found in found(home, other).items() if is_found] == []


def test_a_viewer_changes_nothing_but_their_own_queries(settings, environment):
    home = Tenant(settings, environment, "heron")
    home.pages, home.api = (log_in(settings, environment, Role.VIEWER) for log_in in (logged_in, with_token))
    urls = [home.address(route) for route, _ in scoped_routes() if route.startswith(("/env/", "/api/"))]
    answered = {url for url in urls if home.ask("POST", url).status_code not in (403, 405)}
    assert "/api/insights" in answered
    assert [url for url in answered if not re.match("/(api|env/dev)/insights", url)] == []


def test_the_same_names_in_two_environments_never_meet(settings, environment):
    """Both have the same app, functions, event ids, limits, signal and trace."""
    home, other = Engine(environment), Engine(Environment.objects.create(name="other"))
    limits = {
        "cancel": [{"event": "stop"}],
        "idempotency": "event.name",
        "concurrency": [{"limit": 1, "scope": "env", "key": "'one'"}],
    }
    calls = []
    for engine in (home, other):
        engine.register(function(**limits), function("child", "never"))
        engine.send("go", id="once")
        calls += engine.claim()
    assert [home.run(call).environment for call in calls] == [home.environment, other.environment]
    for engine, call in zip((home, other), calls, strict=True):
        (child,) = engine.answer(call, [wait("w", "paid"), signal("s", "approved"), invoke("i", "shop-child")])
        assert engine.run(child).function == Function.objects.of(engine.environment).get(key="child")
        spans.send(engine.environment, spans.span(1))

    def theirs():
        runs = Run.objects.filter(environment=other.environment).order_by("id")
        return list(runs.values_list("id", "status", "attempts__status")), Wait.objects.filter(run__in=runs).count()

    before, rest = theirs(), Client(headers={"Authorization": "Bearer aa"})
    add_key(environment, Key.Kind.SIGNING, "aa")
    home.send("paid")
    assert (
        rest.post("/v1/signals", {"signal": "approved"}, "application/json").json()["data"]["run_id"] == calls[0].run_id
    )
    assert rest.post("/v1/signals", {"signal": "approved"}, "application/json").status_code == 404
    spans.send(environment, spans.span(2, 1), spans.span(3, traceId=ULID.from_str(calls[1].run_id).hex))
    home.send("stop")
    home.claim()
    rule = {"app_id": "shop", "function_id": "child", "started_before": timezone.now()}
    rest.post("/v1/cancellations", rule, "application/json")
    assert set(environment.runs.filter(source="engine").values_list("status", flat=True)) == {"cancelled"}
    assert theirs() == before
    assert before[1] == 4  # the three steps, and the rule that cancels


def test_a_limit_shared_on_purpose_does_not_show_who_holds_it_elsewhere(settings, environment):
    limit = [{"limit": 1, "scope": "account", "key": "'openai'"}]
    home, other = Engine(environment), Engine(Environment.objects.create(name="other"))
    other.register(function("zebra", concurrency=limit))
    other.send()
    (holder,) = other.claim()
    home.register(function(concurrency=limit))
    home.send()
    assert home.claim() == []
    run = environment.runs.get()
    answer = with_token(settings, environment, Role.VIEWER).get(f"/api/runs/{run.id}")
    page = logged_in(settings, environment, Role.VIEWER).get(f"/env/dev/runs/{run.id}/")
    assert "openai" in answer.text
    assert not re.search(f"zebra|{holder.run_id}", answer.text + page.text)


def test_a_deleted_run_that_is_imported_elsewhere_does_not_meet_its_child(engine, client):
    engine.register(function(), function("child", "never"))
    engine.send("go")
    (parent,) = engine.claim()
    (child,) = engine.answer(parent, [invoke("i", "shop-child")])
    (line,) = (one for one in exported(engine.environment).splitlines() if json.loads(one)["id"] == parent.run_id)
    with connection.cursor() as cursor:  # as retention does to a parent that ended long before
        cursor.execute("DELETE FROM runs_attempt WHERE run_id = %s", [parent.run_id])
        cursor.execute("DELETE FROM runs_run WHERE id = %s", [parent.run_id])
    other = Environment.objects.create(name="other")
    imported(other, line, line)

    copy = other.runs.get()
    assert not Run.objects.filter(parent=copy).exists()
    assert copy.external_id == parent.run_id
    assert copy.id not in client.get(f"/env/dev/runs/{child.run_id}/").text
