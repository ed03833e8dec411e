"""The web role's application: the plain ASGI routes, and Django behind them."""

import os

from django.conf import settings
from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "console.settings")
_django = get_asgi_application()

from access import local  # noqa: E402
from console.supervision import probes  # noqa: E402
from console.web import overload, readiness  # noqa: E402
from engine.dispatch import checkpoints  # noqa: E402
from engine.realtime import hub, publishing, sockets, tokens  # noqa: E402
from events import endpoint, intake  # noqa: E402
from events.webhooks.secret_urls import WEBHOOK_PREFIX  # noqa: E402
from sources.traces import endpoint as traces  # noqa: E402

_intake, _hub = intake.Intake(), hub.Hub()
_connect, _pages = sockets.Connect(_hub), overload.Bounded(_django)
web_probes = readiness.Probes()
_BY_PREFIX: list[tuple[str | tuple[str, ...], local.Application]] = [
    (intake.PREFIX, _intake),
    (checkpoints.PREFIX, checkpoints.CheckpointEndpoint()),
]
_BY_PATH: dict[str, local.Application] = {
    "/v1/realtime/publish": publishing.Publish(_hub),
    "/v1/realtime/token": tokens.IssueToken(),
    sockets.PATH: _connect,
    **dict.fromkeys([probes.LIVE_PATH, probes.READY_PATH], web_probes),
    **dict.fromkeys([traces.PATH, traces.STEP_PATH], traces.TraceEndpoint()),
}


async def application(scope: endpoint.Scope, receive: endpoint.Receive, send: endpoint.Send) -> None:
    headers = dict(scope["headers"])
    origin = headers[b"origin"].decode("latin-1") if b"origin" in headers else None
    # Any page may call these two, which do nothing without a token or a key that the page must have been given.
    if scope["type"] == "websocket":
        handler: local.Application = _connect
        origin = None
    elif origin is not None and scope["path"].startswith(intake.EVENT_PREFIX) and await _intake.needs_a_key():
        handler = local.for_any_origin(_intake)
        origin = None
    else:
        handler = _route(scope["path"])

    # A webhook's URL is its secret, and in development it is usually reached through a tunnel.
    is_guarded = settings.DEV_MODE and not scope["path"].startswith(WEBHOOK_PREFIX)
    if is_guarded and (refusal := local.refusal(headers.get(b"host", b"").decode("latin-1"), origin)):
        await sockets.refuse(scope, send, 403, refusal)
    else:
        await handler(scope, receive, send)


def _route(path: str) -> local.Application:
    for prefix, handler in _BY_PREFIX:
        if path.startswith(prefix):
            return handler
    return _BY_PATH.get(path, _pages)
