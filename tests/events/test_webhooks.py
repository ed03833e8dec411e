"""Webhooks on a running server."""

import html
import re
import uuid

import pytest

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def create(server):
    def create(**fields):
        fields = {"label": uuid.uuid4().hex, "event_name": "shop", **fields}
        return server.http.post("/api/webhooks", json=fields).raise_for_status().json()

    return create


def deliver(server, webhook, body):
    """The event's address. It can be read at once, since it was committed before the answer."""
    (event_id,) = server.http.post(webhook["url"], content=body).raise_for_status().json()["ids"]
    return f"events/{event_id}"


def listed(server, webhook):
    return server.get("events", webhook=webhook["label"])["items"]


def test_a_delivery_starts_a_function_once_however_often_it_is_repeated(server, app, create):
    app.function(on="invoice.paid")(lambda ctx: ctx.event.data["id"])
    app.sync()
    first, second = (create(event_name=app.id, name_path="type", id_path="id") for _ in range(2))
    body = '{"type": "invoice.paid", "id": 1234567890123456789}'
    paths = [deliver(server, webhook, body) for webhook in (first, first, second)]
    events = [server.routed(path.removeprefix("events/")) for path in paths]
    assert [event["outcomes"][0]["outcome"] for event in events] == ["started", "duplicate", "started"]
    assert server.run_of(events[0]["event_id"], "completed")["output"] == 1234567890123456789


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_body_is_kept_exactly(server, create, encoding):
    data = '{"z": 12345678901234567890123,\r\n "a": [1e2, 1.10, "é \\u0000 \\ud83d"], "name": "other", "ts": "x"}'
    path = deliver(server, create(), f" {data}\r\n".encode(encoding))
    assert f'"data":{data},' in server.http.get(f"/api/{path}").text
    assert server.get(path)["event_name"] == "shop"


def test_events_say_where_they_came_from_even_after_the_webhook_is_deleted(server, create):
    webhook = create(label=f"{MARKUP}{uuid.uuid4().hex}", event_name=MARKUP, id_path=MARKUP)
    path = deliver(server, webhook, "{}")
    deliver(server, create(), "{}")
    assert server.get(f"events/{server.send('shop')}")["webhook"] is None
    assert server.get(f"webhooks/{webhook['webhook_id']}")["last_event_at"] == server.get(path)["created_at"]
    pages = [server.http.get("/env/dev/events/webhooks/").text]

    server.http.delete(f"/api/webhooks/{webhook['webhook_id']}").raise_for_status()
    assert server.http.post(webhook["url"], json={}).status_code == 404
    assert webhook["label"] not in [item["label"] for item in server.get("webhooks")["items"]]
    (in_list,) = listed(server, webhook)
    for event in (in_list, server.get(path)):
        assert (event["origin"], event["webhook"]) == ("webhook", webhook["label"])
    pages += [server.http.get(f"/env/dev/{page}/").text for page in ("events", path)]
    assert all(html.escape(webhook["label"]) in page and MARKUP not in page for page in pages)
    assert create(label=webhook["label"])["webhook_id"] != webhook["webhook_id"]


def test_a_replaced_url_stops_working_and_no_url_is_shown_again(server, create):
    old = create()
    deliver(server, old, "{}")
    new = server.http.post(f"/api/webhooks/{old['webhook_id']}/replace-url").json()
    assert server.http.post(old["url"], json={}).status_code == 404
    assert server.http.post(f"{new['url']}/?attempt=1", json={}).status_code == 200
    assert server.http.get(new["url"]).status_code == 405
    assert len(listed(server, old)) == 2
    seen = server.output + str(server.get("webhooks")) + server.http.get("/env/dev/events/webhooks/").text
    assert not re.search("|".join(one["url"].rpartition("/")[2] for one in (old, new)), seen)


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ("", 400, "not valid JSON"),
        ("payload=%7B%7D", 400, "not a form"),
        ('{"x": NaN}', 400, "NaN"),
        ("[" * 200 + "]" * 200, 400, "128 levels"),
        ('"%s"' % ("x" * 3 * 2**20), 413, "3 MiB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_body_is_refused_with_the_cause(server, create, body, status, cause):
    webhook = create()
    response = server.http.post(webhook["url"], content=body)
    assert response.status_code == status
    assert cause in response.json()["error"]
    assert listed(server, webhook) == []


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"label": " "}, "label: This field is required"),
        ({"label": "a\0"}, "label: Null characters"),
        ({"event_name": "Inngest"}, "reserved"),
        ({"event_name": "stripe/*"}, "Leave out"),
        ({"name_path": "a..b"}, "name_path: Write keys with dots"),
        ({"id_path": "$.events[0].id"}, "id_path: Write keys with dots"),
        ({"idpath": "id"}, "idpath"),
    ],
)
def test_bad_settings_are_refused(server, fields, cause):
    response = server.http.post("/api/webhooks", json={"label": "Refused", "event_name": "shop", **fields})
    assert response.status_code == 400
    assert cause in response.json()["error"]


def test_two_webhooks_cannot_share_a_label(server, create):
    response = server.http.post("/api/webhooks", json={"label": create()["label"], "event_name": "other"})
    assert response.json() == {"error": "label: Another webhook has this label.", "status": 400}


def test_a_delivery_may_come_through_a_tunnel(server, create):
    assert server.http.post(create()["url"], json={}, headers={"Host": "shop.tunnel.test"}).status_code == 200
