"""Any order, split or repetition of the same spans gives the same runs, steps, error groups and charts."""

import random
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from django.db import connection, transaction

from runs.models import Attempt, Run
from sources.traces import batches, functions, store, summaries
from tests.support.spans import everything, let_pass, published, read, send, span, tried


def tangle(chance):
    """Traces with no root or several, orphans, cycles, tokens, and tasks that retry and publish others."""
    spans, numbers = [], count(1)
    for trace in range(1, 6):
        known = []
        for _ in range(chance.randint(1, 12)):
            number, start = next(numbers), chance.randrange(0, 200, 20)
            parent = chance.choice([*known * 4, number, number + 1, 999, *[0] * (trace % 2)])
            known.append(number)
            if chance.random() < 0.25:
                task, states = f"t{number}", ["RETRY"] * chance.randint(0, 2)
                for retries, state in enumerate([*states, chance.choice(["SUCCESS", "FAILURE", "RETRY"])]):
                    spans.append(published(number, parent, start + 5 * retries, task, trace=trace))
                    parent = next(numbers)
                    if chance.random() < 0.9:
                        spans.append(tried(parent, number, start + 5 * retries + 1, retries, state, task, trace=trace))
                    known += [parent] * 2
                    number = next(numbers)
                continue
            about = {
                "trace": trace,
                "name": chance.choice("abcd"),
                "service": chance.choice(["web", "db"]),
                "error": chance.choice([None, None, "refused"]),
                "told": chance.choice([{}, {"gen_ai.usage.input_tokens": number}]),
            }
            spans.append(span(number, parent, start, start + chance.randint(0, 90), **about))
    return spans


def split(chance, spans):
    rest = chance.sample([*spans, *chance.choices(spans, k=10)], len(spans) + 10)
    while rest:
        size = chance.choice([1, 2, 5, 15])
        yield rest[:size]
        rest = rest[size:]


def outcome(play):
    with transaction.atomic():
        play()
        let_pass(days=2)
        result = everything()
        transaction.set_rollback(True)
    return result


def test_order_split_and_repeats_leave_no_mark(environment, monkeypatch):
    for seed in range(4):
        chance = random.Random(seed)
        spans = tangle(chance)

        def in_pieces(chance=chance, spans=spans):
            for piece in split(chance, spans):
                send(environment, *piece)
                if chance.random() < 0.2:
                    let_pass(minutes=6)

        expected = outcome(
            lambda spans=spans: list(store.import_spans(environment.id, "otlp", read(*spans), pytest.fail))
        )
        assert len(expected["steps"]) == len(spans)
        monkeypatch.setattr(batches, "_SMALL", 2_000 if seed % 2 else 0)
        assert outcome(in_pieces) == expected, seed


@pytest.mark.parametrize("seed", [10, 11])
def test_requests_may_come_at_once(environment, seed):
    chance = random.Random(seed)
    spans = tangle(chance)
    expected = outcome(lambda: send(environment, *spans))

    def request(piece):
        try:
            send(environment, *piece)
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(request, split(chance, spans)))
    let_pass(days=2)
    functions.forget_all_unused()  # for a writer that gave up waiting for the others
    assert everything() == expected


@pytest.mark.parametrize(
    ("short", "long", "function"),
    [
        (span(1, 0, 0, 1, name="short"), span(1, 0, 0, 2, name="long", error="late"), ("web", "long")),
        (tried(1, 0, 0, end=1), tried(1, 0, 0, state="FAILURE", end=2), ("worker", "charge")),
    ],
    ids=["trace", "task"],
)
def test_of_two_spans_with_one_id_the_same_one_is_kept(environment, short, long, function):
    expected = outcome(lambda: send(environment, short, long))
    assert [(run["function_id"], run["status"]) for run in expected["runs"]] == [(function, "failed")]
    assert outcome(lambda: (send(environment, short), send(environment, long))) == expected
    assert outcome(lambda: (send(environment, long), send(environment, short))) == expected


def test_a_long_trace_is_not_read_again_for_each_batch(environment, monkeypatch):
    monkeypatch.setattr(batches, "_SMALL", 0)
    sizes = []

    def counting(runs, tries):
        sizes.extend(held.span_count for held in runs)
        return summaries.summarise(runs, tries)

    monkeypatch.setattr(batches, "summarise", counting)
    for first in range(1, 400, 5):
        send(environment, *(span(number, number - 1, number) for number in range(first, first + 5)))
    assert sum(sizes) < 6 * 400
    let_pass(seconds=2)
    assert (Run.objects.get().duration_ms, Attempt.objects.count()) == (400_000, 400)
