"""Steps the engine by hand against the test database, so that a test chooses the order in which things happen."""

import json
from datetime import timedelta

from django.apps import apps
from django.db.models import DateTimeField, F, Q
from django.db.models.functions import Now
from django.utils import timezone

from engine.dispatch.retries import RetryPolicy
from engine.dispatch.rounds import Rounds
from engine.dispatch.settlement import Answer
from engine.models import Job
from engine.protocol.replies import read_reply
from engine.routing.passes import Passes
from engine.syncing.register import register_app
from events.actions import send_events
from events.models import Event, InboxItem
from events.parsing import parse_events
from runs.models import Attempt, Outcome, Run

SDK = {"x-inngest-sdk": "inngest-py:v0.5.19"}
ERROR = {"name": "ValueError", "message": "declined", "stack": "Traceback: in charge"}


def function(key="work", on="go", retries=1, app="shop", **config):
    step = {"runtime": {"url": f"http://127.0.0.1:1/api/inngest?fnId={key}"}, "retries": {"attempts": retries}}
    return {"id": f"{app}-{key}", "name": key, "triggers": [{"event": on}], "steps": {"step": step}, **config}


def registration(*functions, app="shop", url=None, sdk="py:v0.5.19"):
    return {"appName": app, "url": url or f"http://127.0.0.1:1/{app}", "sdk": sdk, "functions": functions}


def ran(step, data=None):
    return {"id": step, "op": "StepRun", "name": step, "data": data}


def errored(step, error=ERROR):
    return {"id": step, "op": "StepError", "name": step, "error": error}


def planned(step, **options):
    return {"id": step, "op": "StepPlanned", "name": step, "opts": options}


def sleep(step, until):
    return {"id": step, "op": "Sleep", "name": until, "displayName": step}


def wait(step, event, condition=None, timeout="1h"):
    options = {"timeout": timeout, "if": condition}
    return {"id": step, "op": "WaitForEvent", "name": event, "displayName": step, "opts": options}


def invoke(step, slug, data=None, timeout=None):
    options = {"function_id": slug, "payload": {"data": data}, "timeout": timeout}
    return {"id": step, "op": "InvokeFunction", "displayName": step, "opts": options}


def signal(step, name, conflict="fail", timeout="1h"):
    return {"id": step, "op": "WaitForSignal", "opts": {"signal": name, "timeout": timeout, "conflict": conflict}}


def data_of(call):
    return sent(call)["event"]["data"]


def sent(call):
    return json.loads(call.body)


class Engine:
    def __init__(self, environment):
        self.environment = environment
        self.passes = Passes()
        self._policy = RetryPolicy(timedelta(0), lambda: 0)
        self.rounds = Rounds(self._policy)

    def register(self, *functions, **app):
        return register_app(self.environment, json.dumps(registration(*functions, **app)).encode())

    def send(self, name="go", data=None, **fields):
        body = json.dumps({"name": name, "data": data, **fields}).encode()
        return send_events(parse_events(body, self.environment.id, "event_api"))[0]

    def pass_time(self, **length):
        """Moves every stored time back, which is the same to the engine as the database's clock going on."""
        for model in (*apps.get_app_config("engine").get_models(), Event, InboxItem, Run, Attempt):
            times = [field.name for field in model._meta.fields if isinstance(field, DateTimeField)]
            model.objects.update(**{name: F(name) - timedelta(**length) for name in times})
        Event.objects.update(ts=F("ts") - timedelta(**length) // timedelta(milliseconds=1))
        self.rounds = Rounds(self._policy)

    def outcome(self, event_id):
        return Outcome.objects.get(event=event_id)

    def route(self):
        while self.passes.route():
            pass

    def claim(self):
        """Route, then claim until no more is due. Returns the calls that the app would now receive."""
        self.route()
        calls = self.rounds.play([], 1000, True).calls
        while Job.objects.filter(Q(state__in=("fresh", "ready")) | Q(state="timed", rank__lte=Now())).exists():
            self.route()
            calls += self.rounds.play([], 1000, True).calls
        return sorted(calls, key=lambda call: (call.run_id, call.step_key))

    def start(self, data=None, sdk="py:v0.5.19", **config):
        """Register a function, trigger it, and return its first call."""
        self.register(function(**config), sdk=sdk)
        self.send("go", data)
        (call,) = self.claim()
        return call

    def answered(self, call, body, status=206, **headers):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        reply = read_reply(status, SDK | {name.replace("_", "-"): value for name, value in headers.items()}, content)
        # Not the call's own clock, which on a busy machine lags enough to precede an event that was just sent.
        return call, Answer(reply, call.steps_sent, call.clock.database_time, timezone.now(), call.may_checkpoint)

    def answer(self, call, body, status=206, **headers):
        """Save one answer, and return every call that follows from it."""
        return self.rounds.play([self.answered(call, body, status, **headers)], 0, False).calls + self.claim()

    def complete(self, *calls):
        """Have these calls return, and give every call that follows."""
        return self.rounds.play([self.answered(call, "done", 200) for call in calls], 0, False).calls + self.claim()

    def finish(self, call, output="done"):
        self.answer(call, output, 200)
        return self.run(call)

    def fail(self, call, error=ERROR):
        self.answer(call, error, 500, x_inngest_no_retry="true")
        return self.run(call)

    def run(self, call):
        return Run.objects.get(id=call.run_id)

    def attempts(self, call):
        rows = self.run(call).attempts.order_by("queued_at", "name", "number")
        return list(rows.values_list("name", "number", "status"))
