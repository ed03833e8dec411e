"""Writes a random history into the execution tables, as any source might: out of order, and corrected later."""

import random
from datetime import timedelta

from django.db.models import F
from django.utils import timezone

from db.fields import new_id
from events.models import Event
from runs.models import OPEN_STATUSES, App, Attempt, Function, Run
from runs.rollups.compaction import compact

STEP_NAMES = ("charge", "notify", "notify-1", "email-10482", "email-77120")


def add_function(environment, key="work", app="shop", source="json", **fields):
    app, _ = App.objects.get_or_create(environment=environment, source=source, name=app)
    return Function.objects.create(app=app, key=key, slug=key, **{"name": key, **fields})


def add_run(function, status="completed", ago=timedelta(minutes=5), duration_ms=100, **fields):
    started_at = timezone.now() - ago
    times = {"queued_at": started_at, "started_at": None if status == "queued" else started_at}
    if status not in OPEN_STATUSES:
        ended_at = started_at + timedelta(milliseconds=duration_ms)
        times |= {"ended_at": ended_at, "duration_ms": duration_ms, "active_ms": duration_ms}
    owners = {"environment_id": function.app.environment_id, "function": function, "source": function.app.source}
    return Run.objects.create(id=new_id(), status=status, **owners, **times | fields)


def add_step(run, name, duration_ms=10, status="completed", **fields):
    owners = {"run": run, "environment_id": run.environment_id, "function_id": run.function_id}
    usual = {"step_key": name, "number": 1, "latest": True, "kind": "run", "started_at": run.started_at}
    return Attempt.objects.create(name=name, duration_ms=duration_ms, status=status, **owners, **usual | fields)


class RandomHistory:
    def __init__(self, environment, seed):
        self.environment, self.random, self.runs = environment, random.Random(seed), []
        self.began_at = timezone.now()
        pairs = [("pay", "shop"), ("mail", "shop"), ("mail", "depot")]
        self.functions = [add_function(environment, key, app) for key, app in pairs]

    def play(self, moves):
        choices = [self.arrive] * 5 + [self.retry, self.end, self.end, self.cancel_many, self.correct, self.compact]
        self.arrive()
        for _ in range(moves):
            self.random.choice(choices)()

    def age(self):
        return timedelta(hours=self.random.choice([1, 2, 30, 200, 1000]) * self.random.random())

    def duration(self):
        return self.random.choice([0, 10 ** self.random.uniform(-2, 6), 10 ** self.random.uniform(1, 2)])

    def arrive(self):
        pick = self.random.choice
        status = pick([*OPEN_STATUSES, "completed", "completed", "completed", "failed", "failed", "cancelled"])
        run = add_run(pick(self.functions), status, age := self.age(), min(self.duration(), age.total_seconds() * 1000))
        self.runs.append(run)
        fields = {"environment": self.environment, "received_at": run.queued_at, "ts": 0, "payload": "{}", "data": {}}
        Event.objects.create(id=new_id(), name=pick("ab"), origin="event_api", **fields)
        for name in self.random.sample(STEP_NAMES, 3) if run.started_at else ():
            add_step(run, name, pick([None, self.duration(), self.duration()]))

    def retry(self):
        run = self.random.choice(self.runs)
        for attempt in run.attempts.filter(latest=True).order_by("name")[:1]:
            run.attempts.filter(name=attempt.name).update(latest=False, status="failed")
            began = run.started_at + ((run.ended_at or self.began_at) - run.started_at) * self.random.random()
            add_step(run, attempt.name, self.duration(), number=attempt.number + 1, started_at=began)

    def end(self):
        runs = Run.objects.open().filter(id__in=[run.id for run in self.runs[-3:]], started_at__isnull=False)
        blamed = self.random.choice([None, *STEP_NAMES])
        runs.update(status="failed", ended_at=timezone.now(), active_ms=self.duration(), failed_step=blamed)

    def cancel_many(self):
        runs = Run.objects.filter(function=self.random.choice(self.functions), status=self.random.choice(OPEN_STATUSES))
        runs.update(status="cancelled", ended_at=timezone.now())

    def correct(self):
        """What a late span does to a trace that had ended."""
        run, earlier = self.random.choice(self.runs), self.age()
        moved = {name: F(name) - earlier for name in ("queued_at", "started_at")}
        Run.objects.filter(id=run.id, ended_at__isnull=False).update(
            status="failed", active_ms=self.duration(), **moved
        )
        run.attempts.filter(name="charge").update(duration_ms=self.duration())

    def compact(self):
        compact(at_once=self.random.choice([7, 1000]))
