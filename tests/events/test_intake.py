"""POST /e/<key> on a running server."""

import base64
import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from ulid import ULID

from db.fields import new_id
from events.actions import store_requests
from events.models import Event
from events.store import NewEvent


@pytest.fixture
def name():
    return f"intake/{uuid.uuid4().hex}"


def stored(server, name):
    return [event["event_id"] for event in server.get("events", name=name, limit=1000)["items"]][::-1]


def test_events_are_stored_in_order_before_they_are_acknowledged(server, name):
    reply = server.http.post("/e/test", json=[{"name": name}] * 300).json()
    assert reply == {"ids": stored(server, name), "status": 200}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_payload_is_kept_exactly(server, name, encoding):
    data = '{"z": 12345678901234567890123, "a": [1e2, -0.0, 1.10, 1e-99999, "1e-99999]"], '
    data += '"z": "é \\u0000 \\ud83d \\\\ud83d \\ud83d\\ude00"}'
    body = f'{{"name": "{name}",\r\n "data": {data}}}\r\n'.encode(encoding)
    event_id = server.http.post("/e/test", content=body).json()["ids"][0]
    assert f'"data":{data},' in server.http.get(f"/api/events/{event_id}").text


@pytest.mark.parametrize("key", ["_inngest", "\\u005finngest"])
def test_a_sender_cannot_pose_as_the_engine(server, name, key):
    body = f'{{"name": "{name}", "data": {{"{key}": {{}}, "kept": 1}}}}'
    event_id = server.http.post("/e/test", content=body).json()["ids"][0]
    assert server.get(f"events/{event_id}")["data"] == {"kept": 1}


@pytest.mark.parametrize(
    ("bad", "status", "cause"),
    [
        ('{"name": "a", "data": {]}', 400, "not valid JSON"),
        ('{"name": "a", "data": {"x": NaN}}', 400, "NaN"),
        ('{"name": "a", "data": {"x": 1e999}}', 400, "out of range"),
        ('{"name": "a", "data": {"x": ' + "[" * 200 + "]" * 200 + ', "x": 1}}', 400, "128 levels"),
        ('{"name": "a", "data": {"x": ' + "[" * 200 + "]" * 200 + "}}", 400, "128 levels"),
        ('{"name": "a", "data": {"x": ' + "[" * 99_000 + "]" * 99_000 + "}}", 400, "128 levels"),
        ('{"name": "a", "data": [1]}', 400, 'Event 2 of 2: "data" must be a JSON object'),
        ('{"data": {}}', 400, 'needs a "name"'),
        ('{"name": 7}', 400, "$[1].name"),
        ('{"name": "%s"}' % ("n" * 256), 400, "limit is 255"),
        ('{"name": "Inngest/function.failed"}', 400, "reserved"),
        ('{"name": "a", "ts": 1700000000}', 400, "milliseconds"),
        ('{"name": "a", "data": {"x": "%s"}}' % ("x" * 3 * 2**20), 413, "3 MiB"),
        (",".join(['{"name": "a"}'] * 5000), 413, "limit is 5,000"),
        (" " * 33 * 2**20, 413, "32 MiB"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_one_bad_event_refuses_its_whole_request(server, name, bad, status, cause):
    response = server.http.post("/e/test", content=f'[{{"name": "{name}"}}, {bad}]')
    assert response.status_code == response.json()["status"] == status
    assert cause in response.json()["error"]
    assert stored(server, name) == []


def test_a_wrong_key_is_refused(server, name):
    response = server.http.post("/e/wrong", json={"name": name})
    assert response.status_code == 401
    assert "event key is wrong" in response.json()["error"]
    assert stored(server, name) == []


def test_a_refused_request_takes_no_other_in_its_commit_with_it(environment):
    requests = [[NewEvent(new_id(), environment.id, "a", "event_api", payload)] for payload in ("{}", "{", "{}")]
    first, second, third = store_requests(requests)
    assert (first, third, Event.objects.count()) == (None, None, 2)
    assert "cannot be stored" in str(second)


def test_requests_at_the_same_moment_each_get_their_own_ids(server, name):
    with ThreadPoolExecutor(20) as pool:
        ids = list(pool.map(lambda number: server.send(name, {"n": number}), range(100)))
    assert sorted(ids) == sorted(stored(server, name))


def test_an_event_may_be_exactly_as_large_as_the_limit(server, name):
    data = '{"x":"%s"}' % ("x" * (3 * 2**20 - 8))
    assert server.http.post("/e/test", content=f'{{"name":"{name}","data":{data}}}').status_code == 200


def test_the_json_api_has_the_same_limit_on_a_request(server):
    response = server.http.post("/api/events", content=" " * 33 * 2**20)
    assert response.json() == {"error": "The request is larger than the limit of 32 MiB.", "status": 413}


def test_a_retried_request_gets_the_same_ids_and_stores_nothing_twice(server, name):
    entropy = uuid.uuid4().bytes[:6] + b"\xff\xff\xff\xfe"
    headers = {"x-inngest-event-id-seed": f"1700000000000,{base64.b64encode(entropy).decode()}"}

    def post(data):
        return server.http.post(
            "/e/test", content=json.dumps([{"name": name, "data": data}] * 2), headers=headers
        ).json()

    ids = [str(ULID((1700000000000).to_bytes(6) + entropy[:6] + end)) for end in (b"\xff" * 4, bytes(4))]
    assert post({})["ids"] == post({})["ids"] == stored(server, name) == ids
    assert "already used for other events" in post({"other": 1})["error"]


def test_a_malformed_seed_is_ignored(server, name):
    server.http.post("/e/test", json={"name": name}, headers={"x-inngest-event-id-seed": "-1,?"})
    assert len(stored(server, name)) == 1
