"""A page on another origin may send events only where it needs a key to."""

import pytest
from django.conf import settings

from access.keys import add_key
from access.models import Key
from events.models import Event
from tests.support.realtime import own_database_url, web_process

PAGE = {"Origin": "https://shop.example"}
PREFLIGHT = PAGE | {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "content-type"}
ALLOWED = "access-control-allow-origin"


def check_pages_can_send_events(http):
    preflight = http.options("/e/test", headers=PREFLIGHT)
    assert (preflight.status_code, preflight.headers[ALLOWED]) == (204, "*")
    for key, status in (("test", 200), ("wrong", 401)):
        response = http.post(f"/e/{key}", json={"name": "with-a-key"}, headers=PAGE)
        assert (response.status_code, response.headers[ALLOWED]) == (status, "*")
    for path in ("/api/events", "/v1/realtime/token"):
        assert ALLOWED not in http.options(path, headers=PREFLIGHT).headers


def test_outside_dev_any_page_with_the_key_can_send_events(environment):
    add_key(environment, Key.Kind.EVENT, "test")
    with web_process(own_database_url(), settings.SECRET_KEY) as web:
        check_pages_can_send_events(web.http)
    assert Event.objects.count() == 1


def test_in_dev_a_page_can_send_events_once_there_is_an_event_key(server):
    check_pages_can_send_events(server.http)


@pytest.mark.parametrize("headers", [{}, PAGE])
def test_dev_still_checks_the_host(server, headers):
    assert (
        server.http.post("/e/test", json={"name": "x"}, headers=headers | {"Host": "rebound.test"}).status_code == 403
    )


def test_dev_with_no_keys_gives_a_page_neither_events_nor_a_realtime_token(environment):
    requests = {"/e/any": {"name": "x"}, "/v1/realtime/token": [{"channel": "room", "name": "chat"}]}
    with web_process(own_database_url(), settings.SECRET_KEY, mode="dev") as web:
        for path, body in requests.items():
            for response in (
                web.http.options(path, headers=PREFLIGHT),
                web.http.post(path, json=body, headers=PAGE),
                web.http.post(path, json=body, headers={"Origin": "null"}),
            ):
                assert (response.status_code, ALLOWED in response.headers) == (403, False)
            assert web.http.post(path, json=body).is_success
    assert Event.objects.count() == 1
