import json
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from django.db import connection, transaction
from msgspec.structs import replace

from db.fields import ID_PATTERN
from events.models import Event, InboxItem
from runs.models import Attempt, Function, Run, Source
from sources import store
from sources.ids import derived_id
from sources.problems import Unreadable, at
from sources.rows import AttemptRow, EventRow, RunRow, to_json

NOON = datetime(2020, 1, 1, 12, tzinfo=UTC)


def rows(environment, text="plain", **step):
    (function_id,) = store.function_ids(environment.id, Source.JSON, [(text, text)]).values()
    shared = {"environment_id": environment.id, "function_id": function_id, "status": "failed", "ended_at": NOON}
    event = EventRow(id="E", environment_id=environment.id, name=text, received_at=NOON, payload=to_json({"a": text}))
    run = RunRow(id="R", source=Source.JSON, queued_at=NOON, event_id="E", external_id=text, **shared)
    run.set_error(text, text, stack=None)
    attempt = AttemptRow(run_id="R", step_key=text, name=text, kind="run", output=to_json(text), **shared, **step)
    attempt.attributes = {text: [text, float("nan"), 2**64]}
    return [run], [attempt], [event]


def test_ids_follow_from_the_environment_and_the_key():
    ids = {derived_id(1, "a", "b"), derived_id(2, "a", "b"), derived_id(1, "ab"), derived_id(1, "\ud83d")}
    assert len(ids) == 4
    assert derived_id(1, "a", "b") in ids
    assert all(re.fullmatch(ID_PATTERN, one) for one in ids)


def test_a_problem_names_its_places_widest_first():
    with pytest.raises(Unreadable, match=r"^a.json: line 2: span 3: no id$"), at("a.json"), at("line 2"):
        raise Unreadable("no id", "span 3")


def test_attempts_too_large_for_one_statement_are_all_saved(environment):
    runs, (first,), _ = rows(environment)
    store.save(runs, [replace(first, step_key=str(n), output=to_json("x" * 3 * 2**20)) for n in range(4)])
    assert sorted(Attempt.objects.values_list("step_key", flat=True)) == list("0123")


def test_saving_again_writes_only_what_differs(environment):
    assert store.save(*rows(environment, input_tokens=7)) == {"R"}
    assert store.save(*rows(environment, input_tokens=7)) == set()
    assert Run.objects.get().input_tokens == 7
    assert store.save(*rows(environment, input_tokens=8)) == {"R"}
    assert Run.objects.get().input_tokens == 8
    assert (Event.objects.get().origin, InboxItem.objects.count()) == ("source", 0)


def test_any_text_can_be_stored_and_json_keeps_it(environment):
    text = "\0\ud83d" + "".join(map(chr, range(0x4E00, 0x6000)))
    store.save(*rows(environment, text))
    attempt = Attempt.objects.get()
    assert json.loads(attempt.output) == json.loads(Event.objects.get().payload)["a"] == text
    assert json.loads(Run.objects.get().error) == {"name": text, "message": text}
    assert next(iter(attempt.attributes.values()))[1:] == [None, 2**64]


def test_writers_that_race_get_the_same_function(environment):
    def create(_):
        with transaction.atomic():
            found = store.function_ids(environment.id, Source.OTLP, [("app", "one"), ("app", "two")])
        connection.close()
        return found

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(create, range(4)))
    assert results == [{("app", one.key): one.id for one in Function.objects.all()}] * 4
