from collections import deque
from http import HTTPStatus

import fastapi
import inngest.fast_api
import pytest
from fastapi.testclient import TestClient
from inngest._internal.server_lib import ServerKind

from console.samples.example import shop_apps, shop_module, shop_on
from db.fields import new_id
from engine.models import Wait
from events import payloads
from events.actions import send_events
from events.store import NewEvent
from runs.models import Run


class RealShop:
    """The example behind the real SDK, called by the stepped engine. Its days have their full length."""

    origin = "http://testserver"

    def __init__(self, engine, web):
        self.engine, self._web = engine, web
        self.faults, self.replies, self.outbox = {}, {}, []

    async def request(self, service):
        fault = self.faults[service.name].pop(0) if self.faults.get(service.name) else HTTPStatus.OK
        if isinstance(fault, Exception):
            raise fault
        return fault

    def send(self, name, data, external_id=None):
        send_events([self._event(name, data, external_id)])

    async def send_from_step(self, event, **_):
        """It is stored once the call is over, since Django cannot be used from the app's event loop."""
        self.outbox.append(self._event(event.name, event.data))
        return [self.outbox[-1].id]

    def settle(self):
        """Until nothing more is due. Once that is so, each awaited reply is sent."""
        calls = deque(self.engine.claim())
        while calls or self._reply(calls):
            call = calls.popleft()
            response = self._web.post(str(call.url), content=call.body)
            if self.outbox:
                send_events([self.outbox.pop()])
            calls += self.engine.answer(call, response.content, response.status_code, **response.headers)

    def play_out(self):
        self.settle()
        for _ in range(5):
            if Run.objects.open().exists():
                self.engine.pass_time(days=7, seconds=1)
                self.settle()

    def _reply(self, calls):
        for name in self.replies.keys() & set(Wait.objects.values_list("event_name", flat=True)):
            self.send(name, self.replies.pop(name))
        calls += self.engine.claim()
        return bool(calls)

    def _event(self, name, data, external_id=None):
        return NewEvent(new_id(), self.engine.environment.id, name, "event_api", payloads.encode(data), external_id)


@pytest.fixture
def shop(engine, monkeypatch):
    application = fastapi.FastAPI()
    with TestClient(application) as web:
        real = RealShop(engine, web)
        for path, module in shop_apps().items():
            monkeypatch.setattr(module.client, "_mode", ServerKind.DEV_SERVER)
            monkeypatch.setattr(module.client, "is_production", False)
            monkeypatch.setattr(module.client, "send", real.send_from_step)
            inngest.fast_api.serve(application, module.client, module.FUNCTIONS, serve_path=path)
        monkeypatch.setattr(shop_module("provider"), "TIMEOUT_SHARE", 0)
        with shop_on(real.request):
            yield real
