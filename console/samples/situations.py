"""What has just gone wrong in the shop's side apps when the demo starts."""

import random
from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db import transaction

from access.audit import Actor
from access.models import Environment
from console.samples.apps import SampleFunction, install_app
from console.samples.backlog import Backlog
from console.samples.example import shop_module, shop_on
from console.samples.network import Network
from console.samples.stage import Stage
from console.samples.timeline import DAY, HOUR, Timeline
from engine.sql import sql
from engine.syncing.asking import not_an_sdk
from insights.alerts.actions import add_suggested_rules
from runs.actions.pausing import pause_function
from runs.models import Function, Status
from runs.rollups.backlog import record_backlog
from ui.periods import MINUTE

# The support app's last deploy moved it, and nobody synced it by its new URL.
_OLD_PATH = "/helpdesk/api/inngest"
_MOVED = {"/support/api/inngest": _OLD_PATH}


class _SideStage(Stage):
    waited = timedelta(0)  # by the next run, for its slot

    def queue_delay(self, function: SampleFunction, moment: datetime) -> timedelta:
        return self.waited


@transaction.atomic
def stage_situations(environment: Environment, origin: str) -> None:
    timeline, network = Timeline(sql.run("read_clock")[0][0]), Network([])
    functions = [
        function
        for path, module in shop_module("apps").SIDE_APPS.items()
        for function in install_app(environment, module, origin + _MOVED.get(path, path), timeline)
    ]
    runs = environment.runs.filter(function__in=[function.engine.id for function in functions])
    stage, now = _SideStage(functions, timeline, network), timeline.now
    with shop_on(network.request):
        if not runs.filter(queued_at__gt=now - 6 * HOUR).exists():
            _answer_tickets(stage, [now - random.uniform(0.5, 6) * HOUR for _ in range(12)])
            _import_listings(stage, now - 3 * HOUR, count=40, paragraphs=1)
        if not runs.filter(status=Status.QUEUED).exists():
            _import_listings(stage, now - 7 * MINUTE, count=450, paragraphs=3)  # from a wordier supplier
    _record_move(environment, origin + _OLD_PATH, now)
    forgotten = Function.objects.of(environment).get(app__name="example-listings", key="announce-listing")
    pause_function(Actor(environment, "Demo", "Until the new mail template is ready."), forgotten)
    if not environment.alert_rules.exists():
        add_suggested_rules(Actor(environment, "Demo"))
    backlog = Backlog(now - 3 * HOUR, now)
    backlog.count(stage.chunk.runs)
    stage.chunk.save()
    record_backlog(environment, backlog.take_until(now))


def _record_move(environment: Environment, url: str, now: datetime) -> None:
    app = environment.apps.get(url=url)
    for age, error in ((3 * DAY, ""), (20 * MINUTE, not_an_sdk(url, 404))):
        if error or not app.syncs.exists():
            times = {"created_at": now - age, "checked_at": now if error else now - age}
            environment.syncs.create(app=app, url=url, error=error, **times)


def _answer_tickets(stage: Stage, moments: Sequence[datetime]) -> None:
    for moment in moments:
        customer = shop_module("catalogue").customer(random.randrange(1_000, 5_000))
        stage.send("ticket/opened", customer, moment)
        stage.send("ticket/closed", customer, moment + 5 * MINUTE)


def _import_listings(stage: _SideStage, moment: datetime, count: int, paragraphs: int) -> None:
    free_at = moment
    for number in range(count):
        sent_at = moment + timedelta(milliseconds=number)
        stage.waited = max(free_at - sent_at, timedelta(0))
        stage.send("listing/imported", shop_module("catalogue").new_listing(paragraphs), sent_at)
        run = stage.chunk.runs[-1]
        # One that is executing keeps the only slot past the present. One that is backing off has given it up.
        if run.status != Status.RETRYING:
            free_at += timedelta(milliseconds=run.active_ms) if run.active_ms else HOUR
    stage.waited = timedelta(0)
