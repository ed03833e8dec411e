"""Temporal's async client for synchronous code: one loop for each process, and one client for each namespace.

The SDK is imported on first use, so a process that follows no namespace never pays for it.
"""

import asyncio
import re
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from functools import cache
from typing import TYPE_CHECKING, TypeVar

from cryptography.fernet import InvalidToken
from django.db import connection

from access.secrets import decrypt
from events.payloads import storable
from sources.temporal.models import Namespace

if TYPE_CHECKING:
    from temporalio.client import Client
    from temporalio.runtime import Runtime
    from temporalio.service import RPCError

T = TypeVar("T")

_SECONDS_TO_CONNECT = 5
_LONGEST_MESSAGE = 500
_UNANSWERED = ("DEADLINE_EXCEEDED", "CANCELLED")
_PASSING = (*_UNANSWERED, "UNAVAILABLE", "RESOURCE_EXHAUSTED")
_OF_NAMESPACE = ("UNAVAILABLE", "UNAUTHENTICATED", "PERMISSION_DENIED", "NO_NAMESPACE")
# The SDK reports these as nested Rust values.
_CAUSES = {
    "ConnectionRefused": "the connection was refused",
    "tcp connect error": "the connection failed",
    "dns error": "the host's name was not found",
    "InvalidContentType": "it does not use TLS",
    "NotValidForName": "its certificate is for another name",
    "InvalidCertificate(Expired": "its certificate has expired",
    "CaUsedAsEndEntity": "it presents an authority's certificate (CA:TRUE) as its own",
    "InvalidCertificate": "its certificate is not trusted. If it is from a private authority, give the CA certificate",
    "CertificateRequired": "it asks for a client certificate, which Stepwell does not support",
    "transport error": "it closed the connection. Check the port, and whether it needs TLS",
    "h2 protocol error": "it does not speak gRPC. Check the port, and whether it needs TLS",
}
_REFUSAL = re.compile(r'code: (?:Unauthenticated|PermissionDenied), message: "(.*?)"')
_CUT_OFF = re.compile("transport error|h2 protocol error|connection error")

_starting = threading.Lock()
_clients: dict[int, tuple[tuple[object, ...], "asyncio.Task[Client]"]] = {}  # only the loop touches it


class TemporalError(Exception):
    """A call that failed, in plain words. `code` is gRPC's name for the status, or NO_NAMESPACE."""

    def __init__(self, message: str, code: str) -> None:
        super().__init__(storable(message[:_LONGEST_MESSAGE]))
        self.code = code

    @property
    def may_pass(self) -> bool:
        return self.code in _PASSING

    @property
    def is_unanswered(self) -> bool:
        """Temporal may have acted on the call."""
        return self.code in _UNANSWERED

    @property
    def is_of_namespace(self) -> bool:
        """Any other call would have failed too."""
        return self.code in _OF_NAMESPACE


def call(namespace: Namespace, work: Callable[["Client"], Awaitable[T]], seconds: float = 10) -> T:
    """What `work` returns. It runs on the client's loop, where it must not use the database."""
    if not connection.in_atomic_block:
        connection.close()  # back to the pool, or waiting for a silent server would starve other work
    return submit(namespace, work, seconds).result()


def submit(namespace: Namespace, work: Callable[["Client"], Awaitable[T]], seconds: float = 10) -> Future[T]:
    """As `call`, without waiting."""
    with _starting:
        loop = _running_loop()
    return asyncio.run_coroutine_threadsafe(_call(namespace, work, seconds), loop)


def explain(namespace: Namespace, error: "RPCError") -> TemporalError:
    """For `work` that catches errors itself. Those that it lets out are explained for it."""
    code, said = error.status.name, _without_key(namespace, error.message)
    if any(detail.type_url.endswith(".NamespaceNotFoundFailure") for detail in error.grpc_status.details):
        return TemporalError(f'Temporal at {namespace.address} has no namespace "{namespace.name}".', "NO_NAMESPACE")
    if code == "UNAVAILABLE":
        return _unreachable(namespace, said)
    if code in ("UNAUTHENTICATED", "PERMISSION_DENIED"):
        return _refused(namespace, said)
    if code == "CANCELLED" or (code in ("UNKNOWN", "INTERNAL") and _CUT_OFF.match(said)):
        return TemporalError(
            f"The connection to Temporal at {namespace.address} broke before it answered.", "CANCELLED"
        )
    return TemporalError(f"Temporal answered: {said.rstrip('.')}.", code)


@cache
def _running_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="temporal", daemon=True).start()
    return loop


@cache
def _runtime() -> "Runtime":
    from temporalio.runtime import Runtime, TelemetryConfig

    # Its own log would repeat every failure that the callers already report.
    return Runtime(telemetry=TelemetryConfig(logging=None), worker_heartbeat_interval=None)


async def _call(namespace: Namespace, work: Callable[["Client"], Awaitable[T]], seconds: float) -> T:
    from temporalio.service import RPCError

    try:
        async with asyncio.timeout(seconds):
            return await work(await _client(namespace))
    except RPCError as error:
        raise explain(namespace, error) from None
    except TimeoutError:
        late = f"Temporal at {namespace.address} did not answer within {seconds:g} seconds."
        raise TemporalError(late, "DEADLINE_EXCEEDED") from None


async def _client(namespace: Namespace) -> "Client":
    if namespace.id is None:  # settings that are only being tried
        return await _connect(namespace)
    settings = namespace.address, namespace.name, namespace.tls, namespace.ca_certificate, namespace.encrypted_api_key
    known, connecting = _clients.get(namespace.id, (None, None))
    if connecting is None or known != settings or (connecting.done() and connecting.exception()):
        connecting = asyncio.create_task(_connect(namespace))
        _clients[namespace.id] = settings, connecting
    return await asyncio.shield(connecting)


async def _connect(namespace: Namespace) -> "Client":
    from temporalio.client import Client
    from temporalio.service import ConnectConfig, RetryConfig, ServiceClient, TLSConfig

    config = ConnectConfig(
        namespace.address,
        api_key=_api_key(namespace),
        tls=namespace.tls and TLSConfig(server_root_ca_cert=namespace.ca_certificate.encode() or None),
        identity="Stepwell",
        retry_config=RetryConfig(max_retries=3, max_elapsed_time_millis=1_000),
        runtime=_runtime(),
    )
    try:
        async with asyncio.timeout(_SECONDS_TO_CONNECT):
            return Client(await ServiceClient.connect(config), namespace=namespace.name)
    except TimeoutError:
        raise _unreachable(namespace, "it did not answer") from None
    except (RuntimeError, ValueError) as error:
        said = _without_key(namespace, str(error))
        refusal = _REFUSAL.search(said)
        raise (_refused(namespace, refusal[1]) if refusal else _unreachable(namespace, said)) from None


def _refused(namespace: Namespace, said: str) -> TemporalError:
    advice = "Check the API key." if namespace.encrypted_api_key else "It may need an API key."
    return TemporalError(f"Temporal at {namespace.address} refused access ({said}). {advice}", "UNAUTHENTICATED")


def _unreachable(namespace: Namespace, said: str) -> TemporalError:
    cause = next((words for sign, words in _CAUSES.items() if sign in said), said.rstrip("."))
    return TemporalError(f"Cannot reach Temporal at {namespace.address}: {cause}.", "UNAVAILABLE")


def _api_key(namespace: Namespace) -> str | None:
    try:
        return decrypt(namespace.encrypted_api_key) if namespace.encrypted_api_key else None
    except InvalidToken:
        raise TemporalError(
            "The API key was stored under another STEPWELL_SECRET_KEY. Enter it again.", "UNAUTHENTICATED"
        ) from None


def _without_key(namespace: Namespace, text: str) -> str:
    key = _api_key(namespace)
    return text.replace(key, "…") if key else text
