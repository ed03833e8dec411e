"""The HTTP request that a `step.fetch` or `step.ai.infer` asks the engine to make."""

import re
from typing import Any

import msgspec
from msgspec import Raw
from yarl import URL

from engine.protocol.registration import check_url
from engine.protocol.replies import Operation
from events import payloads
from ui.formats import public_url

_TOKEN = re.compile(r"[-!#$%&'*+.^`|~\w]+", re.ASCII)
_SHORTEST_KEY = 8
# The client works these out for the request that it really sends.
_FRAMING_HEADERS = {"content-length", "transfer-encoding", "connection", "accept-encoding"}


class Request(msgspec.Struct):
    is_ai: bool
    method: str
    url: str
    headers: dict[str, str]
    body: str | None
    key: str | None = None  # the provider's, which is also in the URL or a header

    def secrets(self) -> list[str]:
        """Whatever may be a key, longest first."""
        values = [
            *(value for name, value in self.headers.items() if name != "content-type"),
            *URL(self.url).query.values(),
        ]
        words = {word for value in values for word in value.split() if len(word) >= _SHORTEST_KEY}
        return sorted(filter(None, {self.key, *words}), key=len, reverse=True)

    def summary(self) -> str:
        """What the trace shows. The headers and the query stay out, since they may hold keys."""
        body = Raw(self.body) if self.is_ai and self.body else self.body
        return payloads.encode({"method": self.method, "url": public_url(self.url), "body": body})


def read_request(step: Operation) -> Request:
    """Raises ValueError, with a message that quotes no key."""
    url, sent = step.option("url") or "", (step.opts or {}).get("body", payloads.NULL)
    try:
        check_url(url)
    except ValueError:
        raise ValueError("it needs an http or https URL") from None
    named: dict[str, Any] = msgspec.json.decode(step.object_option("headers") or b"{}")
    headers = {name.lower(): str(value) for name, value in named.items() if name.lower() not in _FRAMING_HEADERS}
    if step.op == "AIGateway":
        key = step.option("auth_key")
        url, authorisation = _authorise(url, step.option("format"), key)
        headers = {"content-type": "application/json", **authorisation, **headers}
        request = Request(True, "POST", url, headers, payloads.exact(sent), key)
    else:
        if not isinstance(body := msgspec.json.decode(sent), str | None):
            raise ValueError("its body must be a string")
        text = None if body is None else "\0".join(map(payloads.storable, body.split("\0")))
        request = Request(False, (step.option("method") or "GET").upper(), url, headers, text)
    if not all(map(_TOKEN.fullmatch, [request.method, *request.headers])) or re.search(
        r"[\r\n\0]", "".join(request.headers.values())
    ):
        raise ValueError("its method or one of its headers has a character that HTTP does not allow")
    return request


def _authorise(url: str, provider: str | None, key: str | None) -> tuple[str, dict[str, str]]:
    if not key:
        return url, {}
    if provider == "gemini":
        return str(URL(url).update_query(key=key)), {}
    if provider == "anthropic":
        return url, {"x-api-key": key}
    return url, {"authorization": key if provider == "bedrock" else f"Bearer {key}"}
