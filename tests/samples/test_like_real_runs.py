"""The same story, once made up and once run by the engine and the real SDK, leaves the same rows."""

import json
import re
from datetime import timedelta
from http import HTTPStatus
from types import SimpleNamespace

import pytest
from django.utils import timezone

from console.samples.apps import install_apps
from console.samples.example import shop_module, shop_on
from console.samples.network import Network
from console.samples.stage import Reply, Stage
from console.samples.timeline import Timeline
from engine.models import Job, Schedule, Wait
from events.models import Event
from runs.models import Attempt, Outcome, Run, Tick

USER = {"user_id": 7, "email": "customer7@example.com"}
ORDER = {"order_id": "ord_1", **USER, "items": ["kettle", "teapot"], "total": 121}
SUBSCRIPTION = {"subscription_id": "sub_1", **USER}
DOWN = HTTPStatus.BAD_GATEWAY
COLLECTED = {"parcel/collected": {"order_id": "ord_1"}}

# An event, the replies to it, and each service's first answers.
STORIES = {
    "order with retries": ("order/placed", ORDER, COLLECTED, {"carrier": [DOWN, DOWN], "fraud check": [OSError("No")]}),
    "small order, never collected": ("order/placed", ORDER | {"total": 5}, {}, {}),
    "cancelled order": ("order/placed", ORDER, {"order/cancelled": {"order_id": "ord_1"}}, {}),
    "declined card": ("order/placed", ORDER, {}, {"payment provider": [HTTPStatus.PAYMENT_REQUIRED]}),
    "failed parallel step": ("order/placed", ORDER, {}, {"fraud check": [DOWN] * 3}),
    "failed child": ("order/placed", ORDER, {}, {"carrier": [DOWN] * 4}),
    "confirmed": ("user/signed-up", USER, {"user/confirmed": {"user_id": 7}}, {}),
    "subscription": ("subscription/started", SUBSCRIPTION, {}, {}),
    "review": ("review/posted", {"order_id": "ord_1", "text": "A very good kettle"}, {}, {}),
}
# Of these, only whether there is one can be the same.
VARYING = re.compile(r".*(_at|_ms|rank)|ts|since|generation|position")
ULID = re.compile("01[0-9A-Z]{24}")


class ScriptedNetwork(Network):
    def __init__(self, faults):
        super().__init__([])
        self._faults = {service: list(answers) for service, answers in faults.items()}

    def answer(self, service):
        return 0.1, self._faults[service.name].pop(0) if self._faults.get(service.name) else None


@pytest.fixture
def make_up(shop, environment, monkeypatch):
    steady = SimpleNamespace(random=lambda: 0.5, getrandbits=lambda bits: 1, randrange=lambda n: 1, randint=max)
    for name in ("storefront", "warehouse", "provider"):
        monkeypatch.setattr(shop_module(name), "random", steady)
    timeline = Timeline(timezone.now())
    timeline.deploys = []  # so that every function is there from the start
    functions = install_apps(environment, timeline, shop.origin)
    Schedule.objects.update(fire_at=timezone.now() + timedelta(days=365))
    monkeypatch.setattr(timeline, "queue_delay", lambda moment: timedelta(0))

    def play(tell, faults, keep=False):
        network = ScriptedNetwork(faults)
        stage = Stage(functions, timeline, network)
        with shop_on(network.request):
            tell(stage, {function.engine.slug: function for function in functions})
        stage.chunk.save()
        shop.engine.route()  # which arms the waits
        shop.faults = {service: list(answers) for service, answers in faults.items()}
        return None if keep else take_rows()

    return play


def take_rows():
    """Every row of history and of work, less what must differ. It leaves the tables empty."""
    tables = {}
    for model in (Event, Outcome, Run, Attempt, Tick, Job, Wait):
        rows = [{name: steadied(name, value) for name, value in row.items()} for row in model.objects.values()]
        tables[model.__name__] = sorted(rows, key=repr)
        model.objects.all()._raw_delete("default")
    return tables


def steadied(name, value):
    if name in ("is_sample", "origin", "version") or value is None:  # a job learns its version at its next call
        return None
    if name == "error":
        error = json.loads(value)
        return {**error, "stack": error["stack"].splitlines()[-1]}
    text = re.sub(r'("ts":)\d+|\d{4}-\d\d-\d\dT[\d:.]+Z', "TIME", ULID.sub("ID", str(value)))
    return "set" if VARYING.fullmatch(name) else text


@pytest.mark.parametrize(("name", "data", "replies", "faults"), STORIES.values(), ids=STORIES)
def test_ended_runs(shop, make_up, name, data, replies, faults):
    def tell(stage, _):
        stage.expect({reply: Reply(timedelta(hours=1), sent) for reply, sent in replies.items()})
        stage.send(name, data, stage.now - timedelta(days=25))

    made_up = make_up(tell, faults)
    shop.replies = dict(replies)
    shop.send(name, data)
    shop.play_out()
    assert made_up["Attempt"]
    assert made_up == take_rows()


def test_open_runs_and_a_duplicate(shop, make_up):
    sent = [
        ("order/placed", ORDER, "once"),
        ("user/signed-up", USER, None),
        ("subscription/started", SUBSCRIPTION, None),
    ]

    def tell(stage, _):
        for name, data, event_id in sent:
            stage.send(name, data, stage.now - timedelta(minutes=5), event_id, event_id and timedelta(seconds=1))

    made_up = make_up(tell, {})
    for name, data, event_id in [*sent, sent[0]]:
        shop.send(name, data, event_id)
    shop.settle()
    assert len(made_up["Job"]) == 4
    assert made_up == take_rows()


@pytest.mark.parametrize(("seconds_ago", "status", "faults_left"), [(0, "queued", [DOWN]), (5, "retrying", [])])
def test_a_run_cut_off_by_the_present_ends_as_a_whole_one_does(shop, make_up, seconds_ago, status, faults_left):
    def began(age):
        return lambda stage, _: stage.send("subscription/started", SUBSCRIPTION, stage.now - age)

    whole = make_up(began(timedelta(days=25)), {"payment provider": [DOWN]})
    make_up(began(timedelta(seconds=seconds_ago)), {"payment provider": [DOWN]}, keep=True)
    assert Run.objects.get().status == status
    shop.faults = {"payment provider": list(faults_left)}
    shop.play_out()
    assert take_rows() == whole


@pytest.mark.parametrize("slug", ["example-shop-daily-report", "example-warehouse-count-stock"])
def test_cron_runs(shop, make_up, slug):
    schedule = Schedule.objects.filter(function__slug=slug)
    cron, due_at = schedule.get().cron, timezone.now()
    made_up = make_up(
        lambda stage, functions: stage.tick(functions[slug], cron, due_at - timedelta(days=1)), {"database": [DOWN]}
    )
    schedule.update(tick_at=due_at, fire_at=due_at)
    shop.settle()
    assert made_up["Tick"]
    assert made_up == take_rows()
