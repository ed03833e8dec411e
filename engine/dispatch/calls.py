"""One HTTP call: to an app, or for a gateway step."""

import re
import time
from datetime import datetime, timedelta
from typing import NamedTuple

import aiohttp
import msgspec
from ulid import ULID
from yarl import URL

from access.keys import NO_SIGNING_KEY, may_call_apps
from engine.catalog import EngineFunction
from engine.dispatch.bodies import body_of
from engine.dispatch.gateways import fetch
from engine.dispatch.leases import Lease, LeasedBody
from engine.dispatch.settlement import Answer
from engine.dispatch.state import RunState
from engine.http import ReplyTooLarge, describe, read_body
from engine.jobs import DISCOVERY, Job
from engine.limits import MAX_CALL_BYTES
from engine.protocol.canonical import Forms
from engine.protocol.errors import Error
from engine.protocol.replies import Failure, Reply, read_reply
from engine.protocol.signing import signature_headers

_LARGE_PART_BYTES = 2_000  # on average. With smaller parts, a body is quicker to sign whole
_STEP_HASH = re.compile("[0-9a-f]{40}")
# The reply to a call that was never sent. It counts for nothing: if the lease holds after all, the call is made anew.
WITHHELD = Failure(Error.of("CallWithheld", "The call's lease may have expired."))


class Clock(NamedTuple):
    """The database's time, carried forward by this machine's, so that every engine writes the same timeline."""

    database_time: datetime
    read_at: float

    def now(self) -> datetime:
        return self.database_time + timedelta(seconds=time.monotonic() - self.read_at)


class Call(msgspec.Struct):
    run_id: str
    step_key: str
    function: EngineFunction
    generation: int
    steps_sent: int
    clock: Clock
    lease: Lease
    url: URL | None = None  # None for a gateway step, whose `body` is its sealed request
    body: bytes = b""
    signing_key: str | None = None
    forms: Forms | None = None
    may_checkpoint: bool = False
    # Kept only when nothing else can change the run meanwhile, short of ending it.
    state: RunState | None = None

    def answer(self, reply: Reply, sent_at: datetime) -> Answer:
        return Answer(reply, self.steps_sent, sent_at, self.clock.now(), self.may_checkpoint)


class Clients(NamedTuple):
    apps: aiohttp.ClientSession
    gateways: aiohttp.ClientSession


def prepare_call(run: RunState, job: Job, signing_key: str | None, clock: Clock, lease: Lease) -> Call:
    function, is_alone = run.function, len(run.jobs) == 1
    call = Call(run.id, job.step_key, function, job.generation, len(run.saved), clock, lease)
    if job.action == "fetch":
        call.body = (job.content or "").encode()
        return call
    call.url = function.url if job.step_key == DISCOVERY else function.url.update_query(stepId=job.step_key)
    call.signing_key = signing_key
    call.may_checkpoint = is_alone and job.step_key == DISCOVERY and function.dialect.checkpoints
    call.state = run if is_alone and not call.may_checkpoint else None
    call.body = body_of(run, job, is_alone, use_api=False)
    if len(call.body) > MAX_CALL_BYTES and function.dialect.fetches_state:
        call.body, call.state = body_of(run, job, is_alone, use_api=True), None
    if len(call.body) > _LARGE_PART_BYTES * (len(run.events) + len(run.saved)):
        call.forms = run.forms
    return call


async def make_call(clients: Clients, call: Call) -> Answer:
    sent_at = call.clock.now()
    if not call.lease.lets_send():
        return call.answer(WITHHELD, sent_at)
    if call.url is None:
        reply = await fetch(clients.gateways, call.step_key, call.body.decode(), call.lease)
    else:
        reply = await _post(clients.apps, call.url, call)
    return call.answer(WITHHELD if call.lease.has_withheld else reply, sent_at)


def _traceparent(call: Call) -> str:
    """The run is the trace. Where a step is asked for, the start of its key says where the spans belong."""
    is_hashed = _STEP_HASH.fullmatch(call.step_key)
    span_id = call.step_key[:16] if is_hashed else f"{call.generation % 2**64 or 1:016x}"
    return f"00-{ULID.from_str(call.run_id).hex}-{span_id}-01"


async def _post(http: aiohttp.ClientSession, url: URL, call: Call) -> Reply:
    if not may_call_apps(call.signing_key):
        return Failure(Error.of("CannotSign", NO_SIGNING_KEY))
    try:
        # A little in the past: the Elixir SDK refuses a time that is ahead of its own clock.
        signed_at, as_sent = int(time.time()) - 5, call.function.dialect.verifies_raw_body
        headers = signature_headers(call.body, call.signing_key, signed_at, as_sent, call.forms)
    except (ValueError, OverflowError) as error:
        return Failure(Error.of("CannotSign", f"This run's data has no canonical form to sign: {error}."), False)
    # The SDKs hand these to the function, for its logs.
    headers["x-inngest-job-id"] = job_id = f"{call.run_id}-{call.generation}"
    headers["x-request-id"] = f"{job_id}-{call.steps_sent}"
    if call.function.dialect.reads_spans:
        headers["traceparent"] = _traceparent(call)
    body = LeasedBody(call.body, "application/json", call.lease)
    try:
        async with http.post(url, data=body, headers=headers, allow_redirects=False) as response:
            return read_reply(response.status, response.headers, await read_body(response))
    except ReplyTooLarge as error:
        return Failure(Error.of("ReplyTooLarge", str(error)))
    except (aiohttp.ClientError, TimeoutError) as error:
        return Failure(Error.of("AppUnreachable", describe(error, url)))
