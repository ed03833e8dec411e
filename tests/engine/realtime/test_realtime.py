"""The realtime endpoints, called with no SDK."""

import json
import socket
import time
from unittest import mock

import httpx
import pytest
from django.core import signing
from websockets.exceptions import ConnectionClosedError, InvalidStatus

from engine.realtime import tokens
from engine.realtime.limits import MAX_PAYLOAD_BYTES, MAX_STREAM_BYTES, MAX_TOPICS
from tests.support.realtime import Realtime, frame, stream
from tests.support.server import SIGNING_KEY


@pytest.fixture
def realtime(server):
    return Realtime(server)


@pytest.fixture
def subscriber(realtime):
    with realtime.connect() as opened:
        yield opened


def check_refused(response, status, cause):
    body = json.loads(response.body if hasattr(response, "body") else response.content)
    assert (response.status_code, body["status"]) == (status, status)
    assert cause in body["error"]


def refused_handshake(realtime, *arguments, **options):
    with pytest.raises(InvalidStatus) as refusal, realtime.connect(*arguments, **options):
        pass
    return refusal.value.response


def test_a_subscriber_on_any_origin_gets_only_its_tokens_topics(realtime):
    with realtime.connect(realtime.token("a:b é&", "c", "c", "\0"), origin="https://shop.example") as subscriber:
        subscriber.send('{"kind": "sub", "channel": "other", "topic": "c"}')
        for channel, topic in (("a", "b é&:c"), ("other", "c"), ("a:b é&", "d"), ("a:b é&", "c"), ("a:b é&", "\0")):
            realtime.publish("1", channel, topic)
        first, second = frame(subscriber), frame(subscriber)
    assert first == {"kind": "data", "channel": "a:b é&", "topic": "c", "data": 1, "created_at": mock.ANY}
    assert second["topic"] == "\0"


def test_json_arrives_as_written_and_other_text_as_a_string(realtime, subscriber):
    for text in ('{"z": 9007199254740993123, "a": [1.0, 1e999]}', r'"\u0000 \ud83d"', "9" * 5000, "null"):
        realtime.publish(text)
        assert f'"data":{text},' in subscriber.recv(30)
    for text in (
        "hello",
        "",
        "NaN",
        "a\0b",
        '1, "kind": "run"',
        "😀" * (MAX_PAYLOAD_BYTES // 4),
        "\0" * MAX_PAYLOAD_BYTES,
    ):
        realtime.publish(text)
        assert frame(subscriber)["data"] == text


def test_a_stream_is_relayed_before_it_ends_and_never_cut_inside_a_character(realtime, subscriber):
    def body():
        yield "hi é".encode()[:-1]
        assert [frame(subscriber)["kind"], frame(subscriber)["data"]] == ["datastream-start", "hi "]
        yield "é".encode()[-1:]

    realtime.publish(body(), stream=True)
    assert [frame(subscriber)["data"], frame(subscriber)["kind"]] == ["é", "datastream-end"]

    realtime.publish("€" * 2000, stream=True)
    chunks = stream(subscriber)
    assert "".join(chunks) == "€" * 2000
    assert len(chunks) >= 6


def test_a_stream_that_is_refused_or_abandoned_is_ended(realtime, subscriber):
    realtime.publish("x" * MAX_STREAM_BYTES, stream=True)
    assert len("".join(stream(subscriber))) == MAX_STREAM_BYTES
    check_refused(realtime.try_publish("x" * (MAX_STREAM_BYTES + 1), stream=True), 413, "1,000 KiB")
    assert len("".join(stream(subscriber))) == MAX_STREAM_BYTES
    check_refused(realtime.try_publish(b"half \xc3", stream=True), 400, "UTF-8")
    assert "".join(stream(subscriber)) == "half "

    def abandoned():
        yield b"so far"
        assert [frame(subscriber)["kind"], frame(subscriber)["data"]] == ["datastream-start", "so far"]
        raise InterruptedError

    with pytest.raises(InterruptedError):
        realtime.publish(abandoned(), stream=True)
    assert frame(subscriber)["kind"] == "datastream-end"


def test_a_subscriber_that_stops_reading_is_closed_and_holds_nobody_up(server, realtime, subscriber):
    address = httpx.URL(server.url)
    with socket.socket() as narrow:
        narrow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65_536)
        narrow.connect((address.host, address.port))
        with realtime.connect(sock=narrow, max_queue=1) as stalled:
            count, numbers = 48, []
            for number in range(count):
                realtime.publish(json.dumps([number, "x" * 500_000]))
                assert frame(subscriber)["data"][0] == number
            with pytest.raises(ConnectionClosedError, match=r"1013.*fell too far behind"):  # noqa: PT012
                while True:
                    numbers.append(frame(stalled)["data"][0])
    assert numbers == list(range(len(numbers)))
    assert 16 <= len(numbers) < count


@pytest.mark.parametrize(
    ("path", "content", "status", "cause"),
    [
        ("publish?topic=t", b"1", 400, "?channel="),
        ("publish?channel=c&topic=", b"1", 400, "topic="),
        ("publish?channel=c&topic=t&topic=u", b"1", 400, '"topic" only once'),
        ("publish?channel=%ff&topic=t", b"1", 400, "query string is not UTF-8"),
        (f"publish?channel={'c' * 1001}&topic=t", b"1", 400, '"channel" is longer'),
        ("publish?channel=c&topic=t", b"\xff", 400, "payload is not UTF-8"),
        ("publish?channel=c&topic=t", b"[" * 50_000 + b"]" * 50_000, 400, "nested"),
        ("publish?channel=c&topic=t", b"x" * (MAX_PAYLOAD_BYTES + 1), 413, "512 KiB"),
        ("token", b"nonsense", 400, "malformed"),
        ("token", b"[]", 400, "length >= 1"),
        ("token", b'[{"channel": "c"}]', 400, "`name`"),
        ("token", b'[{"channel": "\xff", "name": "t"}]', 400, "UTF-8"),
        ("token", json.dumps([{"channel": "c", "name": "t"}] * (MAX_TOPICS + 1)), 400, "length <= 100"),
        ("connect", b"", 426, "WebSocket"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_is_named(realtime, path, content, status, cause):
    check_refused(realtime.post(path, content=content), status, cause)


def test_the_largest_token_fits_in_a_url(realtime):
    topics = [f"{number:01000}" for number in range(MAX_TOPICS)]
    with realtime.connect(realtime.token("c" * 1000, *topics)) as subscriber:
        realtime.publish("1", "c" * 1000, topics[-1])
        assert frame(subscriber)["topic"] == topics[-1]


def test_a_token_is_no_key_and_a_key_is_no_token(server, realtime):
    holder = Realtime(server, signing_key=realtime.token())
    check_refused(holder.try_publish("1"), 401, "signing key")
    check_refused(holder.post("token", json=[{"channel": "c", "name": "t"}]), 401, "signing key")
    check_refused(refused_handshake(realtime, SIGNING_KEY), 401, "missing or wrong")
    mixed = realtime.token("other").partition(":")[0] + ":" + realtime.token().partition(":")[2]
    check_refused(refused_handshake(realtime, mixed), 401, "missing or wrong")
    check_refused(refused_handshake(realtime, path="/api/runs"), 404, "only WebSocket")


def test_a_token_lasts_a_minute(server, realtime):
    def aged(seconds):
        key = (server.data_dir / "secret-key").read_text()
        with mock.patch.object(signing, "time", mock.Mock(time=lambda: time.time() - seconds)):
            return signing.dumps(["address"], key=key, salt=tokens._SALT)

    with realtime.connect(aged(30)):
        check_refused(refused_handshake(realtime, aged(61)), 401, "over 60 seconds old")
