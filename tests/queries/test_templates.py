"""On the demo's history, each template gives what counting its rows in Python gives, and the manual's SQL runs."""

import json
import re
from collections import Counter, defaultdict
from datetime import timedelta
from pathlib import Path

import numpy as np
from django.utils import timezone
from pytest import approx  # noqa: PT013

from console.samples.seeding import Seeding
from events.models import Event
from insights.queries import catalogue
from insights.queries.running import run_query
from insights.queries.templates import TEMPLATES
from insights.queries.writers import as_json
from runs.models import Attempt, Function, Run
from tests.support.history import add_run, add_step
from tests.support.queries import add_event

MANUAL = (Path(__file__).parents[2] / "docs" / "insights.md").read_text()
DAY = timedelta(days=1)


def grouped(items, key):
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups.items()


def commonest(values):
    return [list(pair) for pair in sorted(Counter(values).items(), key=lambda pair: (-pair[1], pair[0]))]


def expected_answers(now):
    """By slug. Where ties leave the order open, the test sorts both sides."""
    events = list(Event.objects.all())
    runs = list(Run.objects.select_related("function", "event"))
    replayed = {run.replay_of_id for run in runs}
    attempts = list(Attempt.objects.select_related("function").order_by("number"))

    def within(days, items, time):
        return [item for item in items if getattr(item, time) and getattr(item, time) > now - days * DAY]

    def count(items, status):
        return sum(item.status == status for item in items)

    steps = within(1, [own[-1] for _, own in grouped(attempts, lambda one: (one.run_id, one.step_key))], "started_at")
    paying = [step for step in steps if step.function.key == "process-payment" and step.duration_ms is not None]
    durations = {name: [step.duration_ms for step in own] for name, own in grouped(paying, lambda step: step.name)}
    days = [event.received_at.date() for event in events if event.name == "order/placed"]
    ended = within(1, runs, "ended_at")
    slow = [run for run in ended if run.started_at and run.ended_at - run.started_at > timedelta(seconds=60)]
    calls = [one for one in within(7, attempts, "started_at") if one.model]
    retried = [step for step in steps if step.number > 1]
    failed = [run for run in within(7, runs, "ended_at") if run.status == "failed"]
    settled = [run for run in ended if run.status != "cancelled"]
    return {
        "most-common-events": commonest(event.name for event in within(7, events, "received_at")),
        "duration-by-step": [
            [name, approx(np.mean(ms), abs=0.051), approx(np.percentile(ms, 95), abs=0.051), len(ms)]
            for name, ms in durations.items()
        ],
        "daily-count-of-one-event": [
            [f"{day}T00:00:00+00:00", total] for day, total in Counter(days).items() if now.date() - day < 30 * DAY
        ],
        "runs-over-60-seconds": [[run.id, run.function.key, run.status] for run in slow],
        "tokens-by-model-and-function": [
            [*key, len(own), sum(one.input_tokens for one in own), sum(one.output_tokens for one in own)]
            for key, own in grouped(calls, lambda one: (one.model, one.function.key))
        ],
        "steps-that-retry-most": [
            [*key, sum(step.number - 1 for step in own), len(own), count(own, "failed")]
            for key, own in grouped(retried, lambda step: (step.name, step.function.key))
        ],
        "failure-rate-by-function": [
            [key, approx(100 * count(own, "failed") / len(own), abs=0.0051), len(own)]
            for key, own in grouped(settled, lambda run: run.function.key)
        ],
        "failed-runs-not-yet-replayed": [[run.id, run.function.key] for run in failed if run.id not in replayed],
        "failures-by-customer": commonest(
            str(run.event.data["user_id"]) for run in failed if "user_id" in run.event.data
        ),
    }


def add_rare_cases(environment):
    """The history is random, and a small one may lack these. Their names and payload come from it."""
    order = Event.objects.filter(name="order/placed").latest("received_at")
    function, model = Function.objects.get(key="process-payment"), Attempt.objects.exclude(model=None)[0].model
    event = add_event(environment, order.name, order.data)
    first = add_run(function, "failed", duration_ms=61_000, event=event)
    for run in (first, add_run(function, "failed", event=event, replay_of=first)):
        usage = {"model": model, "input_tokens": 30, "output_tokens": 4}
        add_step(run, "charge-card", status="failed", latest=False, **usage)
        add_step(run, "charge-card", status="failed", number=2, **usage)


def test_the_templates_and_the_manuals_sql_on_the_demos_history(environment):
    Seeding(environment).add(1_000)
    add_rare_cases(environment)
    now = timezone.now()
    expected = expected_answers(now)
    for template in TEMPLATES:
        sql = template.sql.replace("NOW()", f"timestamptz '{now.isoformat()}'")  # so that both sides have one range
        rows, wanted = json.loads(as_json(run_query(environment, sql)))["rows"], expected[template.slug]
        assert wanted, template.slug
        assert sorted(row[: len(wanted[0])] for row in rows) == sorted(wanted), template.slug

    shown = re.findall(r"```sql\n(.*?)```", MANUAL, re.DOTALL) + re.findall(r'(?:sql |"sql": )"(SELECT.*?)"', MANUAL)
    assert len(shown) >= 5
    assert [sql for sql in shown if not run_query(environment, sql).rows] == []


def test_every_column_is_described_and_in_the_manual(environment):
    views = catalogue.views()
    assert [view.name for view in views] == ["events", "function_runs", "function_steps", "step_attempts"]
    columns = [column for view in views for column in view.columns]
    assert [column.name for column in columns if not column.description or f"`{column.name}`" not in MANUAL] == []
