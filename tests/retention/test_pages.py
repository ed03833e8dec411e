"""Setting a retention, and the pages of what outlives it."""

from datetime import timedelta

import pytest
from django.utils import timezone
from ulid import ULID

from access.audit import Actor
from access.models import AuditEntry, Role
from console.retention import disk
from console.retention.models import DiskSample
from events.models import Event
from runs.bulk import lifecycle, work
from runs.models import Retention, Run
from sources.ids import derived_id
from tests.support.access import logged_in, with_token
from tests.support.engine import function, invoke
from tests.support.history import add_function, add_run
from tests.support.retention import OLD, expire, ids

STORAGE = "/env/dev/settings/storage/"
CHANGE = f"{STORAGE}retention/"


def test_an_admin_sees_what_will_go_and_confirms_it(settings, environment):
    for ago in (OLD, OLD, timedelta(hours=1)):
        add_run(add_function(environment, f"work-{len(ids(Run))}"), ago=ago)
    operator, admin = (logged_in(settings, environment, role) for role in (Role.OPERATOR, Role.ADMIN))
    assert operator.post(CHANGE, {"days": 2, "confirm": "dev"}).status_code == 403
    assert ("Disk use" in operator.get(STORAGE).text, "Disk use" in admin.get(STORAGE).text) == (False, True)

    assert "deletes up to 2 runs and 0 events from dev" in admin.post(CHANGE, {"days": 2}).text
    assert admin.post(CHANGE, {"days": 2, "confirm": "yes"}).status_code == 400
    for days in ("0", "-1", "1.5", "3651", "a week", "9" * 30):
        refused = admin.post(CHANGE, {"days": days, "confirm": "dev"})
        assert (refused.status_code, "whole number of days" in refused.text) == (400, True)
    assert Retention.of(environment.id).days is None

    for change in ({"days": 2, "confirm": "dev", "reason": "Disk"}, {"days": 2}, {"days": 30}, {"days": ""}):
        assert admin.post(CHANGE, change).url == STORAGE
    assert list(AuditEntry.objects.order_by("created_at").values_list("actor", "summary", "reason")) == [
        ("admin", "Keep history for 2 days instead of for ever, deleting up to 2 runs and 0 events", "Disk"),
        ("admin", "Keep history for 30 days instead of for 2 days", ""),
        ("admin", "Keep history for ever instead of for 30 days", ""),
    ]


def test_the_api_asks_for_the_same_confirmation(settings, environment):
    add_run(add_function(environment), ago=OLD)
    operator, admin = (with_token(settings, environment, role) for role in (Role.OPERATOR, Role.ADMIN))

    def put(client, **body):
        return client.put("/api/retention", body, content_type="application/json")

    assert [put(operator, days=None).status_code, operator.get("/api/storage").status_code] == [403, 403]
    unconfirmed = put(admin, days=1)
    assert (unconfirmed.status_code, "up to 1 run " in unconfirmed.json()["error"]) == (409, True)
    for bad in ({}, {"days": 0}, {"days": True}, {"day": 5}):
        assert put(admin, **bad, confirm=True).status_code in (400, 422)
    assert operator.get("/api/retention").json()["days"] is None
    assert put(admin, days=1, confirm=True, reason="\0").json()["days"] == 1
    storage = admin.get("/api/storage").json()
    assert sum(part["bytes"] for part in storage["parts"]) == storage["bytes"] > 0


def test_growth_is_judged_by_the_last_week(environment):
    disk.record_sample()
    disk.record_sample()
    today = DiskSample.objects.get()
    assert disk.measure().growth_per_day is None
    for days, size in ((7, today.size - 7 * 10**9), (20, 0), (40, 0)):
        then = today.taken_at - timedelta(days)
        DiskSample.objects.create(day=then.date(), taken_at=then, size=size)
    disk.record_sample()
    use = disk.measure()
    assert (use.growth_per_day, len(use.samples)) == (pytest.approx(10**9, rel=0.01), 3)
    assert use.days_left == use.free // use.growth_per_day


def test_what_has_expired_says_so(client, environment):
    old, new = (ULID.from_datetime(timezone.now() - ago) for ago in (OLD, timedelta()))
    assert "retention" not in client.get(f"/env/dev/runs/{old}/").text + client.get("/env/dev/runs/?last=7d").text
    expire(environment, days=2)
    assert "This run is past the 2-day retention" in client.get(f"/env/dev/runs/{old}/").text
    assert client.get(f"/api/events/{old}").json()["error"] == "This event is past the 2-day retention."
    assert "retention" not in client.get(f"/api/runs/{new}").text
    assert "may be past the 2-day retention" in client.get(f"/api/runs/{derived_id(1, 'trace', '1')}").text
    for page, is_past in {"runs/?last=7d": True, "events/?last=all": True, "runs/": False, "?last=7d": False}.items():
        assert ("is past the 2-day retention" in client.get(f"/env/dev/{page}").text) == is_past
    expire(environment, days=30)
    assert "past an earlier retention" in client.get(f"/api/runs/{old}").text


def test_pages_that_name_a_deleted_run_still_render(client, engine, environment):
    batch = {"maxSize": 2, "timeout": "60s"}
    engine.register(function("parent"), function("child", on="never"), function("batched", batchEvents=batch))
    first, duplicate = engine.send(id="same"), engine.send(id="same")
    calls = {engine.run(call).function.key: call for call in engine.claim()}
    engine.fail(calls["batched"])
    engine.finish(*engine.complete(*engine.answer(calls["parent"], [invoke("ask", "shop-child")])))
    actor = Actor(environment, "Test")
    draft = lifecycle.draft(actor, "replay", Run.objects.filter(status="failed"))
    action = work.finish(lifecycle.start(actor, draft.id, by_worker=False))
    engine.fail(*engine.claim())

    for gone, kept in ((["child", "batched"], 1), (["parent"], 0)):
        Run.objects.filter(function__key__in=gone).update(ended_at=timezone.now() - OLD)
        expire(environment)
        assert (len(ids(Run)), {first, duplicate} <= ids(Event)) == (kept, True)
        paths = ["events", f"bulk/{action.id}", *(f"events/{one}" for one in ids(Event))]
        paths += [f"runs/{one}" for one in ids(Run)]
        for url in (url for path in paths for url in (f"/api/{path}", f"/env/dev/{path}/")):
            assert client.get(url).status_code == 200, url
        for one in ids(Run):
            assert client.get(f"/env/dev/runs/{one}/?step=ask").status_code == 200
    assert "Past the retention" in client.get(f"/env/dev/bulk/{action.id}/").text
    assert [item["replay_status"] for item in client.get(f"/api/bulk/{action.id}/runs").json()["items"]] == [None]
