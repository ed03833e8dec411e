"""What event a posted body becomes."""

import pytest

from events.models import Webhook
from events.webhooks.deliveries import parse_delivery


def parse(body, **paths):
    return parse_delivery(body.encode(), Webhook(id=7, environment_id=1, event_name="shop", **paths))


@pytest.mark.parametrize("body", ['[{"b": 1, "a": "\\ud83d"}, 2]', "[]", '"text"', "1234567890123456789", "null"])
def test_a_body_that_is_not_an_object_is_wrapped(body):
    assert parse(f"\n{body}\n").payload == f'{{"body":{body}}}'


def test_a_sender_cannot_pose_as_the_engine():
    event = parse('{"_inngest": {"fn_id": "a"}, "type": "inngest/function.failed"}', name_path="type")
    assert (event.name, event.payload) == ("shop/inngest/function.failed", '{"type":"inngest/function.failed"}')


@pytest.mark.parametrize(
    ("path", "body", "text"),
    [
        ("a.b", '{"a": {"b": "invoice.paid"}}', "invoice.paid"),
        ("1.a", '[{}, {"a": "second"}]', "second"),
        ("a.0", '{"a": {"0": "key"}}', "key"),
        ("a", '{"a": 1234567890123456789}', "1234567890123456789"),
        ("a", '{"a": 0}', "0"),
        ("a", '{"\\u0061": "\\u00e9\\u0000\\ud83d"}', "é\ufffd\ufffd"),
    ],
)
def test_the_name_and_id_come_from_the_body(path, body, text):
    event = parse(body, name_path=path, id_path=path)
    assert (event.name, event.external_id) == (f"shop/{text}", f"webhook-7:{text}")


@pytest.mark.parametrize("value", ["{}", "[1]", '"b"', '{"b": null}', '{"b": " "}', '{"b": true}', '{"b": {"c": 1}}'])
def test_a_delivery_without_the_field_keeps_the_plain_name_and_is_not_deduplicated(value):
    event = parse(f'{{"a": {value}}}', name_path="a.b", id_path="a.b")
    assert (event.name, event.external_id) == ("shop", None)


def test_a_name_that_would_be_too_long_falls_back_to_the_plain_one():
    assert [len(parse(f'{{"a": "{"x" * size}"}}', name_path="a").name) for size in (250, 251)] == [255, 4]
