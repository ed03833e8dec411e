import re

import pytest
from django.http import HttpResponse
from django.urls import path

from access.api import ADMIN, OPERATOR
from access.keys import add_key, keyring, use_option_keys
from access.models import Environment, Key, Role
from console.api import api
from console.urls import handler403  # noqa: F401
from console.urls import urlpatterns as real_patterns
from tests.support.access import routes
from tests.support.engine import Engine

# These show nothing of any environment.
OPEN_PATHS = {"/health", "/api/openapi.json", "/api/", "/login/", "/logout/", "/welcome/1/"}

urlpatterns = [*real_patterns, path("forgotten", lambda request: HttpResponse("secret"))]


def an_address(route):
    return "/runs/" if "^" in route else re.sub("<[^>]+>", "1", route.replace("<slug:environment>", "dev"))


def test_every_view_names_its_rule():
    assert len(list(routes())) > 20
    assert [route for route, view in routes() if not hasattr(view, "access_rule")] == []


def test_a_view_without_a_rule_is_refused_even_in_dev(client, environment, settings):
    settings.ROOT_URLCONF = __name__
    assert client.get("/forgotten").status_code == 403


def test_outside_dev_nothing_answers_without_credentials(client, closed):
    for route, _ in routes():
        if (url := an_address(route)) not in OPEN_PATHS:
            answers = [request(url) for request in (client.get, client.post)]
            statuses = {401 if one.get("Location", "").startswith("/login/") else one.status_code for one in answers}
            assert statuses - {405} in ({401}, {403}), url
    assert keyring().grant(Key.Kind.EVENT, "anything") is None


def test_every_api_call_that_changes_something_needs_an_operator():
    operations = [
        operation
        for router in api._get_bound_routers()
        for path, view in router.path_operations.items()
        for operation in view.operations
        if operation.methods != ["GET"] and path != "insights"  # a POST only because SQL is long
    ]
    assert operations
    assert all(operation.auth_callbacks in ([OPERATOR], [ADMIN]) for operation in operations)


def test_a_token_names_its_environment_and_role(client, engine, closed):
    run_id = engine.start().run_id
    other = Environment.objects.create(name="other")
    event_id = Engine(other).send()
    add_key(engine.environment, Key.Kind.API, "viewer", role=Role.VIEWER)
    add_key(other, Key.Kind.API, "outsider")

    def status(method, url, token):
        return client.generic(method, f"/api/{url}", headers={"Authorization": f"Bearer {token}"}).status_code

    assert status("GET", f"runs/{run_id}", "viewer") == 200
    assert status("POST", f"runs/{run_id}/cancel", "viewer") == 403
    assert status("GET", f"events/{event_id}", "viewer") == 404
    assert status("GET", f"runs/{run_id}", "outsider") == status("POST", f"runs/{run_id}/cancel", "outsider") == 404
    assert client.get("/api/runs", headers={"Authorization": "Bearer outsider"}).json()["items"] == []


def test_a_signing_key_is_accepted_in_each_form_and_stored_in_none(environment):
    use_option_keys(environment, "event-secret", "signkey-prod-12345678")
    hashed = "b2ed992186a5cb19f6668aade821f502c1d00970dfd0e35128d51bac4649916c"
    for form in (hashed, f"signkey-prod-{hashed}", "12345678", "signkey-prod-12345678"):
        assert keyring().grant(Key.Kind.SIGNING, form).environment == environment
    for wrong in ("", "undefined", "87654321", "event-secret"):
        assert keyring().grant(Key.Kind.SIGNING, wrong) is None
    assert keyring().signing_key(environment.id) == "12345678"
    assert not re.search(f"12345678|event-secret|{hashed}", str(list(Key.objects.values_list("digest", "encrypted"))))


def test_dropping_the_option_drops_the_key(environment):
    use_option_keys(environment, "secret", "12345678")
    use_option_keys(environment, None, None)
    assert keyring().grant(Key.Kind.EVENT, "anything").environment == environment


@pytest.mark.parametrize("headers", [{"Origin": "http://localhost:3000"}, {"Origin": "null"}, {"Host": "rebound.test"}])
def test_a_web_page_cannot_drive_dev(server, headers):
    for url in [*map(an_address, dict(routes())), "/v1/realtime/token", "/v1/realtime/publish", "/v1/traces"]:
        answer = server.http.post(url, json={"name": "from-a-page"}, headers=headers)
        assert (answer.status_code, "dev mode" in answer.text) == (403, True), url
    assert server.get("events", name="from-a-page")["items"] == []


def test_a_form_needs_its_token(server):
    assert server.http.post("/env/dev/events/send/", data={"name": "forged"}).status_code == 403
