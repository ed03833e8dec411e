"""Makes a gateway step's request, and reports it as an app would report a step that it ran."""

import aiohttp
import msgspec
from cryptography.fernet import InvalidToken
from msgspec import Raw

from access.secrets import decrypt, encrypt
from engine.addresses import AddressRefused, AddressRule
from engine.dispatch.leases import Lease, LeasedBody
from engine.http import ReplyTooLarge, read_body, session_on
from engine.limits import MAX_REPLY_BYTES
from engine.protocol.errors import Error
from engine.protocol.gateways import Request
from engine.protocol.replies import Failure, Operation, Operations, Reply, excerpt
from events import payloads
from ui.formats import public_url

# They describe the bytes on the wire, and the app gets the decoded text.
_TRANSPORT_HEADERS = {"content-encoding", "content-length", "transfer-encoding"}


def seal(request: Request) -> str:
    """It holds keys, so it is stored encrypted, and only until the step ends."""
    return encrypt(msgspec.json.encode(request).decode())


def open_gateway_session(rule: AddressRule) -> aiohttp.ClientSession:
    connector = aiohttp.TCPConnector(
        limit=0, force_close=True, happy_eyeballs_delay=None, socket_factory=rule.open_socket
    )
    return session_on(connector, {})


async def fetch(http: aiohttp.ClientSession, step_key: str, sealed: str, lease: Lease) -> Reply:
    try:
        request = msgspec.json.decode(decrypt(sealed), type=Request)
    except InvalidToken:
        return Failure(Error.of("GatewayError", "This step's request was stored under another STEPWELL_SECRET_KEY."))
    address, retriable, retry_after = public_url(request.url), True, None
    try:
        data = None if request.body is None else LeasedBody(request.body.encode(), "text/plain; charset=utf-8", lease)
        # A redirect would take a provider's key along to wherever it points.
        async with http.request(
            request.method, request.url, data=data, headers=request.headers, allow_redirects=not request.is_ai
        ) as response:
            body = await read_body(response)
        if not request.is_ai or response.status < 300:
            output = _model_reply(body) if request.is_ai else _response(response, body)
            return Operations([Operation(step_key, "StepRun", data=output)])
        for secret in request.secrets():
            body = body.replace(secret.encode(), b"[key]")  # a provider that refuses a key may quote it
        problem = f"{address} answered HTTP {response.status}: {excerpt(body)}"
        retry_after = response.headers.get("retry-after")
    except AddressRefused as refusal:
        problem, retriable = f"Refused to connect to {address}: {refusal}", False
    except payloads.InvalidJSON as error:
        problem = f"The answer from {address} is {error}."
    except ReplyTooLarge:
        problem = f"The answer from {address} is larger than the limit of {MAX_REPLY_BYTES // 2**20} MiB."
    except (aiohttp.ClientError, TimeoutError) as error:
        # The client's own message may quote the whole URL, with its key.
        problem = f"The request to {address} failed: {getattr(error, 'strerror', None) or type(error).__name__}."
    except ValueError:
        problem, retriable = f"The request to {address} has a header that is invalid or clashes with its URL.", False
    failure = Error.of("AIGatewayError" if request.is_ai else "GatewayError", problem)
    return Operations([Operation(step_key, "StepError", error=Raw(failure.text.encode()))], retriable, retry_after)


def _model_reply(body: bytes) -> Raw:
    return payloads.decode(payloads.to_text(body), Raw)


def _response(response: aiohttp.ClientResponse, body: bytes) -> Raw:
    names = dict.fromkeys(name.lower() for name in response.headers)
    headers = {name: ", ".join(response.headers.getall(name)) for name in names if name not in _TRANSPORT_HEADERS}
    fields = {
        "url": public_url(response.url),
        "status_code": response.status,
        "headers": {payloads.storable(name): payloads.storable(value) for name, value in headers.items()},
        "body": body.decode(errors="replace"),
    }
    return Raw(msgspec.json.encode(fields))
