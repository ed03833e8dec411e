"""Event bodies, webhooks and exact JSON."""

import json

import pytest
from hypothesis import strategies as st
from msgspec import Raw

from engine.protocol.canonical import canonical
from engine.protocol.signing import is_signed, signature_headers
from events import payloads
from events.copies import as_json
from events.models import Event, Webhook
from events.parsing import parse_events
from events.store import EventRefused, load_events, store_events
from events.webhooks.deliveries import parse_delivery
from tests.properties.checks import exactly, shown, undone
from tests.properties.inputs import STRINGS, bodies, for_any, mutants, phrases
from tests.support.queries import as_owner

DATA = {"type": "paid", "items": [{"id": 7, "price": 9.5}], "note": "gift", "paid": True}
META = {"sessions": {"chat": "c1", "visit": 4}, "propagated_sessions": {"order": "o1"}}
EVENT = {"name": "order/placed", "data": DATA, "id": "o-1", "ts": 1_800_000_000_000, "v": "1", "user": {}, "meta": META}
ESCAPES = phrases("\\\\", '\\"', "\\u0000", "\\ud83d", "\\uDE00", "\\uDBFF", "u0000", "ud83d", "[", "1e9999,", "😀")
SEEDS = phrases("1800000000000", ",", "AAAAAAAAAAAAAA==", "-", "9" * 20, "é", "=", most=4)


def stored(events):
    store_events(events)
    return load_events(event.id for event in events)


@for_any(200, mutants(DATA) | ESCAPES.map('{{"{0}": ["{0}"]}}'.format))
def test_json_keeps_its_text_and_has_a_form_for_jsonb(transactional_db, text):
    try:
        raw = payloads.decode(text, Raw)
    except payloads.InvalidJSON:
        return
    exactly(text)
    assert payloads.exact(raw) == text
    assert as_owner("SELECT jsonb_typeof(%s::jsonb)", payloads.queryable(f"[{text}]")) == [("array",)]


@for_any(150, bodies(DATA, 1) | ESCAPES.map('"{}"'.format).map(str.encode))
def test_large_json_is_checked_as_closely_as_small(body):
    def is_taken(padding):
        try:
            return bool(payloads.decode(padding + payloads.to_text(body), Raw))
        except payloads.InvalidJSON:
            return False

    assert is_taken("") == is_taken(" " * 70_000)


@for_any(100, ESCAPES)
def test_only_nul_and_half_emoji_differ_in_the_searchable_copy(escapes):
    text = f'["{escapes}"]'
    assert json.loads(payloads.queryable(text)) == [payloads.storable(json.loads(text)[0])]


@for_any(50, st.integers(payloads.MAX_DEPTH - 2, payloads.MAX_DEPTH + 2), ESCAPES, st.sampled_from(["[]", "{}"]))
def test_depth_is_that_of_the_brackets_outside_strings(depth, escapes, innermost):
    text = f'["{escapes}",' * (depth - 1) + innermost + "]" * (depth - 1)
    assert payloads.is_too_deep(text) == (depth > payloads.MAX_DEPTH)


@for_any(50, st.lists(ESCAPES.map('{{"{0}": [{{}}, "{0}"]}}'.format) | st.sampled_from(["{}", "[[]]", '"{"', "1"])))
def test_items_are_counted_by_the_brackets_outside_strings(items):
    assert payloads.count_nested(f"[{','.join(items)}]") == sum(item[0] in "[{" for item in items)


@for_any(
    40,
    bodies(EVENT, [EVENT, {"name": "ping"}])
    | ESCAPES.map('{{"name": "a", "data": {{"{0}": "{0}"}}}}'.format).map(str.encode),
    SEEDS,
)
def test_an_event_is_refused_or_reaches_the_app_as_it_was_sent(environment, body, seed):
    try:
        events = parse_events(body, environment.id, "event_api", seed)
    except EventRefused:
        return
    sent = exactly(body)
    with undone():
        found = stored(events)
        for event, given in zip(events, sent if isinstance(sent, list) else [sent], strict=True):
            data = {key: value for key, value in (given.get("data") or {}).items() if key != "_inngest"}
            assert exactly(found[event.id].text)["data"] == data
            assert exactly(shown(f"/api/events/{event.id}"))["data"] == data
            (again,) = parse_events(as_json(Event.objects.get(id=event.id)).encode(), environment.id, "event_api")
            assert (again.name, again.payload) == (event.name, event.payload)


@for_any(100, bodies(DATA, [DATA]), st.sampled_from(["type", "0.type", "items.0.id", "items", "note.a", "."]))
def test_a_delivery_is_refused_or_stored_under_its_webhooks_name(environment, body, path):
    webhook = Webhook(id=1, environment=environment, event_name="shop", name_path=path, id_path=path)
    try:
        event = parse_delivery(body, webhook)
    except EventRefused:
        return
    with undone():
        assert stored([event])[event.id].value["name"].partition("/")[0] == "shop"


@for_any(150, mutants(DATA))
def test_whatever_is_accepted_has_one_form_to_sign(data):
    try:
        text = payloads.exact(payloads.decode(f'{{"data":{data}}}', Raw))
        form = canonical(text.encode())
    except payloads.InvalidJSON:
        return
    except (ValueError, OverflowError):  # which fails the run: JavaScript would read the integer as Infinity
        assert "0" * 309 in data
        return
    assert json.loads(form, parse_int=float) == json.loads(text, parse_int=float)
    assert canonical(form) == form


@pytest.mark.parametrize("reply", [b"{}", b"\xff"])
@for_any(50, phrases("t=", "s=", "&", "1000", "%ff", "%ud8", *STRINGS))
def test_only_the_right_signature_is_taken(reply, signature):
    (right,) = signature_headers(reply, "key", 1_000, as_sent=True).values()
    assert is_signed(reply, right, "key", 1_000)
    assert not is_signed(reply, signature.encode(errors="replace").decode("ascii", "surrogateescape"), "key", 1_000)
