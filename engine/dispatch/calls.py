"""One HTTP call to an app."""

import time
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

import aiohttp
from yarl import URL

from engine.dispatch.decisions import Answer
from engine.dispatch.state import DISCOVERY, Job, RunState
from engine.http import ReplyTooLarge, describe, read_body
from engine.protocol.errors import Error
from engine.protocol.replies import Failure, Reply, read_reply
from engine.protocol.signing import signature_headers
from events import payloads


class Clock(NamedTuple):
    """The database's time, carried forward by this machine's, so that every engine writes the same timeline."""

    database_time: datetime
    read_at: float

    def now(self) -> datetime:
        return self.database_time + timedelta(seconds=time.monotonic() - self.read_at)


@dataclass
class Call:
    run_id: str
    step_key: str
    generation: int
    url: URL
    body: bytes
    signing_key: str | None
    steps_sent: int
    clock: Clock
    # Kept only when this is the run's one job: nothing else can then change the run, short of ending it.
    state: RunState | None


def prepare_call(run: RunState, job: Job, signing_key: str | None, clock: Clock) -> Call:
    function, is_alone = run.function, len(run.jobs) == 1
    # Without `fn_id` the TypeScript SDK does not checkpoint: it makes one call for each step.
    context = {
        "run_id": run.id,
        "attempt": job.attempt,
        "max_attempts": function.max_attempts,
        "disable_immediate_execution": not is_alone,
        "use_api": False,
        "stack": {"stack": list(run.saved), "current": len(run.saved)},
        "step_id": job.step_key or "step",
    }
    event = run.event.text
    body = (
        f'{{"event":{event},"events":[{event}],"steps":{{{",".join(run.saved.values())}}},'
        f'"version":{job.version},"use_api":false,"ctx":{payloads.encode(context)}}}'
    )
    if function.is_python:
        body = payloads.without_lone_surrogates(body)  # that SDK can neither read nor verify one
    url = function.url if job.step_key == DISCOVERY else function.url.update_query(stepId=job.step_key)
    state = run if is_alone else None
    return Call(run.id, job.step_key, job.generation, url, body.encode(), signing_key, len(run.saved), clock, state)


async def make_call(http: aiohttp.ClientSession, call: Call) -> Answer:
    sent_at = call.clock.now()
    reply = await _post(http, call)
    return Answer(reply, call.steps_sent, sent_at, call.clock.now())


async def _post(http: aiohttp.ClientSession, call: Call) -> Reply:
    try:
        headers = signature_headers(call.body, call.signing_key, int(time.time()))
    except (ValueError, OverflowError) as error:
        return Failure(Error.of("CannotSign", f"This run's data has no canonical form to sign: {error}."), False)
    try:
        async with http.post(call.url, data=call.body, headers=headers, allow_redirects=False) as response:
            return read_reply(response.status, response.headers, await read_body(response))
    except ReplyTooLarge as error:
        return Failure(Error.of("ReplyTooLarge", str(error)))
    except (aiohttp.ClientError, TimeoutError) as error:
        return Failure(Error.of("AppUnreachable", describe(error, call.url)))
