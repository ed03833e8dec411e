"""The web role's application: the event API, and Django behind it."""

import os

from django.conf import settings
from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "console.settings")
_django = get_asgi_application()

from access import local  # noqa: E402
from events import endpoint, intake  # noqa: E402

_intake = intake.Intake()


async def application(scope: endpoint.Scope, receive: endpoint.Receive, send: endpoint.Send) -> None:
    if settings.DEV_MODE:
        headers = dict(scope["headers"])
        origin = headers[b"origin"].decode("latin-1") if b"origin" in headers else None
        if refusal := local.refusal(headers.get(b"host", b"").decode("latin-1"), origin):
            await endpoint.send_error(send, 403, refusal)
            return
    handler = _intake if scope["path"].startswith(intake.PREFIX) else _django
    await handler(scope, receive, send)
