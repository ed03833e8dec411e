"""POST /v1/checkpoint/<run>/async: the steps that an app has finished while its call is still open."""

import re
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import NamedTuple

import msgspec
from django.db import transaction

from db.commits import GroupCommit
from db.errors import TRANSIENT_ERRORS
from engine.dispatch import results
from engine.dispatch.state import Changes, Trace
from engine.dispatch.storage import load_jobs, load_steps, save_traces
from engine.jobs import DISCOVERY
from engine.limits import MAX_REPLY_BYTES
from engine.loops import plan_for_queues
from engine.protocol.dialects import dialect_of
from engine.protocol.replies import Operation
from engine.sql import sql
from events import payloads
from events.endpoint import Endpoint, Receive, Refusal, Scope, read_body

PREFIX = "/v1/checkpoint"
_PATH = re.compile(PREFIX + r"/(\w+)/async", re.ASCII)
_TOO_LARGE = f"The checkpoint is larger than the limit of {MAX_REPLY_BYTES // 2**20} MiB."


class _Sent(msgspec.Struct):
    qi_id: str
    steps: list[Operation]


@dataclass
class Checkpoint:
    environment_id: int
    run_id: str
    generation: int
    operations: list[Operation]


class CheckpointEndpoint(Endpoint):
    def __init__(self) -> None:
        super().__init__("checkpoints", plan_for_queues)
        self._commits = GroupCommit(partial(self._database.run, save_checkpoints))

    async def _answer(self, scope: Scope, receive: Receive) -> object:
        environment = await self._signed_environment(scope)
        if not (path := _PATH.fullmatch(scope["path"])):
            raise Refusal(501, "Stepwell does not run durable endpoints. Serve this code as a function.")
        body = await read_body(receive, MAX_REPLY_BYTES, _TOO_LARGE)
        try:
            sent = payloads.decode(payloads.to_text(body), _Sent)
        except payloads.InvalidJSON as error:
            raise Refusal(400, f"The body is {error}.") from None
        generation = int(sent.qi_id) if re.fullmatch(r"[0-9]{1,18}", sent.qi_id) else 0
        checkpoint = Checkpoint(environment.id, path[1], generation, sent.steps)
        await self._commits.commit(checkpoint, len(sent.steps), len(body))
        return {"ok": True}


class _Progress(NamedTuple):
    trace: Trace  # with only the steps that may change
    slug: str
    sdk: str
    reached_at: datetime  # when its last step ended


def save_checkpoints(checkpoints: list[Checkpoint]) -> list[Exception | None]:
    """For each, why it was refused, or None.

    The SDK gives up its call on a 409. On any other refusal it returns the steps in its answer, where the run can be
    failed with the cause.
    """
    if len({checkpoint.run_id for checkpoint in checkpoints}) == len(checkpoints):
        try:
            return _save_together(checkpoints)
        except Exception as error:
            if isinstance(error, TRANSIENT_ERRORS):
                raise
            if len(checkpoints) == 1:
                return [error]
    return [save_checkpoints([checkpoint])[0] for checkpoint in checkpoints]


@transaction.atomic
def _save_together(checkpoints: list[Checkpoint]) -> list[Exception | None]:
    ids = [checkpoint.run_id for checkpoint in checkpoints]
    now, _, held, ended = sql.run("lock_leases", ids=ids)[0]
    runs, live = _load(ids, {step.id for one in checkpoints for step in one.operations}), set(held) - set(ended)
    refusals: list[Exception | None] = []
    for checkpoint in checkpoints:
        run = runs.get(checkpoint.run_id)
        job = run and run.trace.environment_id == checkpoint.environment_id and run.trace.jobs.get(DISCOVERY)
        if not (run and job and job.generation == checkpoint.generation and job.generation in live):
            refusals.append(Refusal(409, "This call has been superseded, or its run has ended."))
            continue
        if not dialect_of(run.sdk).checkpoints:  # the dispatcher then keeps the run in memory, and would miss them
            refusals.append(Refusal(400, f"Stepwell takes no checkpoints from an app that synced as {run.sdk}."))
            continue
        results.record_deferrals(run.trace, checkpoint.operations, run.slug)
        refusals.append(_record(run.trace, checkpoint.operations, max(run.reached_at, job.due_at), now))
        if refusals[-1]:
            run.trace.changes = Changes()
    save_traces([run.trace for run in runs.values()])
    return refusals


def _load(ids: list[str], step_keys: set[str]) -> dict[str, _Progress]:
    runs = {}
    for run_id, environment_id, function_id, slug, sdk, count, size, at, deferrals in sql.run("load_progress", ids=ids):
        trace = Trace(id=run_id, environment_id=environment_id, function_id=function_id)
        trace.saved_count, trace.saved_bytes, trace.deferrals = count, size, deferrals or {}
        runs[run_id] = _Progress(trace, slug, sdk, at)
    for job in load_jobs(ids):
        runs[job.run_id].trace.jobs[job.step_key] = job
        step_keys.add(job.attempt_key or "")
    for attempt in load_steps(ids, list(step_keys)):
        runs[attempt.run_id].trace.steps[attempt.step_key] = attempt
    return runs


def _record(trace: Trace, operations: list[Operation], since: datetime, now: datetime) -> Refusal | None:
    job = trace.jobs[DISCOVERY]
    saved = {key for key, attempt in trace.steps.items() if attempt.position is not None}
    # A checkpoint may be sent again, so what is already saved is no error.
    steps = list(
        {item.id: item for item in operations if item.op not in results.DEFERS and item.id not in saved}.values()
    )
    if len(trace.jobs) > 1 or any(step.op != "StepRun" for step in steps):
        return Refusal(400, "Only the steps that a run's one call has completed can be checkpointed.")
    if not steps:
        return None
    results.leave_retried_step(trace, job, steps)
    since = min(since, now)
    for step, span in zip(steps, results.time_steps(steps, since, now), strict=True):
        trace.save(results.record_result(trace, step, span, since))
        since = span[1]
        if error := results.too_many_steps(trace.saved_count) or results.output_too_large(step):
            return Refusal(413, error.message)
    if error := results.state_too_large(trace):
        return Refusal(413, error.message)
    trace.reset_attempts(job)
    return None
