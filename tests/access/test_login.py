import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from ipaddress import ip_network

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.db.models import F
from django.test import Client, RequestFactory

from access import first_start
from access.models import PasswordAttempt, SetupLink
from access.network import client_of
from access.users import throttle
from access.users.actions import add_user

PASSWORD = "a long and odd phrase"


@pytest.fixture
def root(closed):
    return add_user("Test", "root", PASSWORD, is_site_admin=True)


def log_in(password=PASSWORD, name="root", address="192.0.2.1", client=None, query=""):
    return (client or Client()).post(f"/login/{query}", {"username": name, "password": password}, REMOTE_ADDR=address)


def at_once(act, times):
    def run(number):
        try:
            return act(number)
        finally:
            connection.close()

    with ThreadPoolExecutor(times) as threads:
        return list(threads.map(run, range(times)))


def test_a_login_leads_back_to_the_page_that_was_asked_for(client, root):
    login = client.get("/env/dev/runs/?status=failed").url
    assert client.post(login, {"username": " Root", "password": PASSWORD}).url == "/env/dev/runs/?status=failed"
    assert client.get("/runs/").url == "/env/dev/runs/"
    client.post("/logout/")
    assert client.get("/env/dev/runs/").url.startswith("/login/")


@pytest.mark.parametrize("page", ["https://example.test/", "//example.test/", "/\\example.test", "runs"])
def test_a_login_never_leads_to_another_site(root, page):
    assert log_in(query=f"?next={page}").url == "/"


def test_a_poll_after_the_session_has_ended_leaves_the_page(client, closed):
    headers = {"HX-Request": "true", "HX-Current-URL": "http://testserver/env/dev/?last=7d"}
    answer = client.get("/env/dev/charts/volume/", headers=headers)
    assert (answer.status_code, answer["HX-Redirect"]) == (401, "/login/?next=%2Fenv%2Fdev%2F%3Flast%3D7d")


def test_wrong_passwords_lock_one_address_out_for_a_while(root):
    assert [log_in("wrong").status_code for _ in range(6)] == [400] * 5 + [429]
    refused = log_in()
    assert (refused.status_code, 890 < int(refused["Retry-After"]) <= 900) == (429, True)
    assert log_in(address="192.0.2.2").status_code == 302
    PasswordAttempt.objects.update(created_at=F("created_at") - throttle.WINDOW)
    assert log_in().status_code == 302


def test_a_burst_gets_no_more_guesses(root):
    assert sorted(at_once(lambda _: log_in("wrong").status_code, 8)) == [400] * 5 + [429] * 3


def test_an_address_cannot_try_many_names(root, monkeypatch):
    monkeypatch.setattr(throttle, "MOST_FROM_SOURCE", 2)
    assert [log_in("wrong", f"user{number}").status_code for number in range(3)] == [400, 400, 429]


def test_strangers_cannot_lock_a_user_out_of_their_own_browser(client, root, monkeypatch):
    monkeypatch.setattr(throttle, "MOST_FOR_USER", 3)
    log_in(client=client)
    client.post("/logout/")
    assert [log_in("wrong", address=f"192.0.2.{number}").status_code for number in range(4)] == [400] * 3 + [429]
    assert log_in(client=client).status_code == 302


@pytest.mark.parametrize(
    ("peer", "forwarded", "expected"),
    [
        ("192.0.2.1", "198.51.100.1", "192.0.2.1"),
        ("10.0.0.1", "198.51.100.1, 192.0.2.1, 10.0.0.2", "192.0.2.1"),
        ("::ffff:10.0.0.1", "2001:db8::1:2", "2001:db8::/64"),
        ("10.0.0.1", "192.0.2.1, nonsense", "10.0.0.1"),
        ("10.0.0.1", "", "10.0.0.1"),
    ],
)
def test_only_a_trusted_proxy_may_name_the_client(settings, peer, forwarded, expected):
    settings.TRUSTED_PROXIES = [ip_network("10.0.0.0/8")]
    assert client_of(RequestFactory().get("/", REMOTE_ADDR=peer, headers={"X-Forwarded-For": forwarded})) == expected


def test_changing_a_password_ends_only_the_other_sessions(client, root):
    other, new = Client(), {"password": "another odd phrase", "again": "another odd phrase"}
    log_in(client=client)
    log_in(client=other)
    assert "not your current" in client.post("/password/", {"current": "wrong", **new}).text
    weak = {"current": PASSWORD, "password": "password", "again": "password"}
    assert "too common" in client.post("/password/", weak).text
    assert client.post("/password/", {"current": PASSWORD, **new}).status_code == 200
    assert (client.get("/").url, other.get("/").url) == ("/env/dev/", "/login/")


def start(environment):
    return "\n".join(first_start.prepare(environment, make_keys=True))


def link_in(output):
    return re.search(r"/welcome/\S+", output)[0]


def test_servers_that_start_together_make_one_set_of_keys_and_one_admin(closed, environment):
    outputs = at_once(lambda _: start(environment), 3)
    assert sorted("INNGEST_SIGNING_KEY=" in output for output in outputs) == [False, False, True]
    links = [link_in(output) for output in outputs]
    assert not any(link.split("/")[2] in str(list(SetupLink.objects.values())) for link in links)
    assert Client().get(links[0]).status_code == 200

    def use(number):
        given = {"username": f"user{number}", "password": PASSWORD, "again": PASSWORD}
        return Client().post(links[number], given).status_code

    assert sorted(at_once(use, 3)) == [302, 404, 404]
    assert User.objects.get().is_superuser
    assert start(environment) == ""


def test_the_first_link_expires(client, closed, environment):
    link = link_in(start(environment))
    SetupLink.objects.update(expires_at=F("expires_at") - timedelta(hours=24))
    assert client.get(link).status_code == 404


def test_dev_has_no_login(client, environment):
    assert client.get("/login/").status_code == client.get("/env/dev/settings/members/").status_code == 404
    assert client.post("/env/dev/settings/keys/new/event/", {"name": "closes dev"}).status_code == 404
    for page in ("users/new/", "environments/"):
        assert client.post(f"/env/dev/settings/{page}", {"username": "new", "name": "new"}).status_code == 404
    assert "needs no keys" in client.get("/settings/", follow=True).text


def test_pages_answer_only_to_their_own_names_and_programs_to_any(client, closed):
    assert "--base-url" in client.get("/login/", headers={"Host": "other.test"}).text
    assert client.get("/login/", headers={"Host": "192.0.2.7:8288"}).status_code == 200
    assert client.get("/v1/events", headers={"Host": "other.test"}).status_code == 401


def test_a_form_from_another_site_is_refused(root):
    browser = Client(enforce_csrf_checks=True)
    given = {
        "username": "root",
        "password": PASSWORD,
        "csrfmiddlewaretoken": browser.get("/login/").context["csrf_token"],
    }
    assert browser.post("/login/", given, headers={"Origin": "https://other.test"}).status_code == 403
    assert browser.post("/login/", given, headers={"Origin": "http://testserver"}).status_code == 302
    assert browser.post("/env/dev/events/send/", {"name": "forged"}).status_code == 403
