"""Which web pages may call Stepwell.

`dev` has no login, so it must answer this machine's programs and not the web pages open in its browser.
"""

import ipaddress
from collections.abc import Awaitable, Callable
from functools import lru_cache
from typing import Any

from django.http.request import split_domain_port

Application = Callable[[Any, Any, Any], Awaitable[None]]

# Docker Desktop forwards this name to the host's loopback; no web page can be served from it.
_LOCAL_NAMES = {"localhost", "host.docker.internal"}
_ANY_ORIGIN = (b"access-control-allow-origin", b"*")
_PREFLIGHT_HEADERS = [
    _ANY_ORIGIN,
    (b"access-control-allow-methods", b"POST"),
    (b"access-control-allow-headers", b"*, authorization"),  # the wildcard leaves that one out
    (b"access-control-max-age", b"600"),
]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


@lru_cache(maxsize=64)
def refusal(host: str, origin: str | None) -> str | None:
    """Why a request with these Host and Origin headers may not be answered, if it may not."""
    name, _ = split_domain_port(host)
    if name not in _LOCAL_NAMES and not is_loopback(name):
        return "Stepwell in dev mode answers only at a loopback address, such as 127.0.0.1 or localhost."
    if origin is not None and origin != f"http://{host}":
        return "Stepwell in dev mode does not take requests from other web pages."
    return None


def for_any_origin(application: Application) -> Application:
    """Answers CORS preflights, and lets the page read each reply, refusals too."""

    async def answer(scope: Any, receive: Any, send: Any) -> None:
        async def send_readable(message: Any) -> None:
            await send(message | {"headers": [*message["headers"], _ANY_ORIGIN]} if "headers" in message else message)

        if scope["method"] == "OPTIONS":
            await send({"type": "http.response.start", "status": 204, "headers": _PREFLIGHT_HEADERS})
            await send({"type": "http.response.body"})
        else:
            await application(scope, receive, send_readable)

    return answer
