"""Users' text, read again on its way out: to pages, SQL, error groups, subscribers, metrics and logs."""

import json
import re
from html import unescape
from urllib.parse import quote

from hypothesis import strategies as st
from msgspec import Raw

from console.logs import mask
from engine.realtime.messages import Destination, as_data
from events import payloads
from insights.metrics.datadog.points import tag_value
from tests.properties.checks import exactly
from tests.properties.inputs import SHORT, STRINGS, for_any, mutants, phrases
from tests.support.queries import as_owner
from ui.formats import public_url
from ui.json_tree import view_json

OUTPUT = {"user": {"name": "Ada", "tags": ["new", 7]}, "total": 9.5, "paid": True}


def is_taken(text):
    try:
        return bool(payloads.decode(text, Raw))
    except payloads.InvalidJSON:
        return False


def scalars(value):
    if isinstance(value, dict | list):
        return [one for item in (value.values() if isinstance(value, dict) else value) for one in scalars(item)]
    return [value]


OUTPUTS = mutants(OUTPUT).filter(is_taken)


@for_any(100, OUTPUTS)
def test_the_viewer_shows_each_value_as_text(text):
    tree = view_json(text).get("tree")
    if tree is None:
        assert len(text) > 100_000 or text.count("[") + text.count("{") > 200
        return
    written = json.loads(text, object_pairs_hook=lambda pairs: [value for _, value in pairs])
    found = re.findall('<span class="json-(?:string|scalar)">([^<]*)</span>', tree)
    assert [json.loads(unescape(one)) for one in found] == scalars(written)
    assert set(re.findall(r"</?(\w+)", tree)) <= {"details", "summary", "div", "span"}


@for_any(100, OUTPUTS)
def test_sql_reads_an_output_as_intake_reads_a_payload(transactional_db, text):
    whole = f"[{text}]"
    ((in_sql, at_intake),) = as_owner(
        "SELECT insights_private.as_jsonb(%s), %s::jsonb", whole, payloads.queryable(whole)
    )
    assert len(scalars(exactly(in_sql))) == len(scalars(exactly(at_intake)))
    # They draw the line between a number and one too long for `numeric` in different places.
    assert in_sql == at_intake or re.search(r"\d{1000}|e-?\d{4}", text)


WORDS = phrases("Failed ", "status 503 ", "code=", "$", "9.99", "a@b.co", "(", "*", "\x01", "::", *SHORT)


@for_any(100, WORDS, st.integers(0, 10**12), st.uuids())
def test_an_errors_pattern_is_short_and_the_same_for_any_id(transactional_db, words, number, uuid):
    def pattern(*ids):
        return as_owner("SELECT error_pattern(%s)", payloads.storable("No order {} at {} : ".format(*ids) + words))[0][
            0
        ]

    assert pattern(number, uuid) == pattern(7, "0a1b2c3d-0000-4000-8000-00000000000f")
    assert "\x01" not in pattern(number, uuid)


@for_any(100, mutants(OUTPUT).filter(lambda text: text.count("[") < 500) | phrases("{", "}", "1", *SHORT))
def test_a_subscriber_gets_json_as_it_was_written_and_other_text_as_a_string(text):
    text = text.encode(errors="replace").decode()
    frame = Destination(1, "orders", "status", None).message("data", as_data(text)).frame
    try:
        sent = exactly(text)
    except (ValueError, AssertionError):
        sent = text
    assert exactly(frame)["data"] == sent


@for_any(60, (phrases("Send", "_", ":", ",", "é" * 100, most=3) | phrases(*STRINGS, most=3)).map(payloads.storable))
def test_a_name_becomes_a_tag_that_datadog_leaves_alone(name):
    tag = tag_value(name)
    assert re.fullmatch(r"[\w:./-]+", tag)
    assert len(f"function:{tag}".encode()) <= 200
    assert tag_value(tag) == tag


@for_any(60, phrases("a", ":", "@", "?", "&", "=", *SHORT, most=3))
def test_a_secret_in_a_url_is_neither_logged_nor_shown(middle):
    secret = f"hush{quote(middle, safe=':', errors='replace')}hush"
    private = [f"https://me:{secret}@app.test/a", f"https://app.test/a?token={secret}&b=1"]
    for url in [*private, f"https://app.test/e/{secret}", f"/hooks/{secret}"]:
        assert "hush" not in mask(f"Cannot reach {url} now")
    assert {public_url(url) for url in private} == {"https://app.test/a"}
