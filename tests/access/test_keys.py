import asyncio
import re
from types import SimpleNamespace

import pytest
from django.test import Client

from access.keys import add_option_keys, keyring
from access.models import AuditEntry, Environment, Key, Role
from engine.dispatch.calls import Clients, make_call
from engine.http import open_session
from engine.syncing.actions import sync_now
from tests.support.access import logged_in, site_admin
from tests.support.sdk import SdkApp

KEYS = "/env/dev/settings/keys"


@pytest.fixture
def admin(settings, environment):
    return logged_in(settings, environment, Role.ADMIN)


def create(admin, kind, name, **more):
    secret = admin.post(f"{KEYS}/new/{kind}/", {"name": name, **more}).context["secret"]
    return secret, f"{KEYS}/{Key.objects.get(kind=kind, name=name).id}"


@pytest.mark.parametrize("kind", ["event", "api"])
def test_a_key_is_shown_once_and_works_until_revoked(admin, environment, kind):
    secret, url = create(admin, kind, "billing", role=Role.VIEWER)
    assert keyring().grant(kind, secret).environment == environment
    assert "already one named" in admin.post(f"{KEYS}/new/{kind}/", {"name": "billing", "role": Role.VIEWER}).text
    assert secret not in str([admin.get(f"{KEYS}/").text, *Key.objects.values(), *AuditEntry.objects.values()])
    admin.post(f"{url}/revoke/")
    assert keyring().grant(kind, secret) is None
    assert sorted(AuditEntry.objects.values_list("actor", "verb")) == [("admin", "create key"), ("admin", "revoke key")]


def test_a_new_signing_key_is_accepted_at_once_and_signs_only_when_chosen(admin, environment):
    (old, old_url), (new, new_url) = create(admin, "signing", "old"), create(admin, "signing", "new")

    def state():
        return keyring().signing_key(environment.id), [key for key in (old, new) if keyring().grant("signing", key)]

    assert state() == (old, [old, new])
    assert "Sign with another" in admin.post(f"{old_url}/revoke/").text
    admin.post(f"{new_url}/sign/")
    assert state() == (new, [old, new])
    admin.post(f"{old_url}/revoke/")
    assert state() == (new, [new])
    assert admin.post(f"{old_url}/sign/").status_code == 404


def test_a_start_neither_drops_keys_nor_brings_revoked_ones_back(admin, environment):
    assert add_option_keys(environment, "leaked", "aa") == add_option_keys(environment, "leaked", "aa") == []
    assert "Another --event-key is still accepted" in add_option_keys(environment, "fresh", "bb")[0]
    assert keyring().signing_key(environment.id) == "bb"
    admin.post(f"{KEYS}/{Key.objects.filter(kind='event').earliest('id').id}/revoke/")
    assert "revoked" in add_option_keys(environment, "leaked", "aa")[0]
    assert (keyring().grant("event", "leaked"), keyring().signing_key(environment.id)) == (None, "bb")


def test_outside_dev_no_call_goes_unsigned(engine, closed):
    answer = asyncio.run(make_call(Clients(None, None), engine.start()))
    assert "no signing key" in answer.reply.error.message


def test_a_new_environment_has_keys_and_can_be_queried(settings, environment):
    root = site_admin(settings)
    assert "lower-case" in root.post("/env/dev/settings/environments/", {"name": "Two words"}).text
    page = root.post("/env/dev/settings/environments/", {"name": "staging"}).text
    assert "already an environment" in root.post("/env/dev/settings/environments/", {"name": "staging"}).text
    staging, keys = Environment.objects.get(name="staging"), dict(re.findall(r"INNGEST_(\w+)_KEY=(\w+)", page))
    assert keyring().signing_key(staging.id) == keys["SIGNING"]
    assert keyring().grant("event", keys["EVENT"]).environment == staging

    token = root.post("/env/staging/settings/keys/new/api/", {"name": "reports", "role": Role.VIEWER}).context["secret"]
    api = Client(headers={"Authorization": f"Bearer {token}"})
    assert api.post("/api/insights", {"sql": "SELECT count(*) FROM events"}, "application/json").json()["rows"] == [[0]]


def test_no_call_to_the_real_sdk_fails_at_any_stage_of_a_rotation(admin, engine, monkeypatch):
    async def make(call):
        async with open_session() as http:
            return await make_call(Clients(http, http), call)

    def is_answered(key, fallback=""):
        monkeypatch.setenv("INNGEST_SIGNING_KEY_FALLBACK", fallback) if fallback else monkeypatch.undo()
        with SdkApp(SimpleNamespace(url="http://127.0.0.1:1"), key) as app:
            app.function(fn_id="work")(lambda context: "done")
            app.serve()
            sync_now(engine.environment, app.url)
            engine.send(app.event())
            calls = engine.claim()
            engine.rounds.play([(call, asyncio.run(make(call))) for call in calls], 0, False)
            return [engine.run(call).status for call in calls] == ["completed"]

    (old, old_url), (new, new_url) = create(admin, "signing", "old"), create(admin, "signing", "new")
    assert is_answered(old)
    assert is_answered(new, old)
    admin.post(f"{new_url}/sign/")
    assert is_answered(new, old)
    admin.post(f"{old_url}/revoke/")
    assert is_answered(new)
    assert not is_answered(old)
