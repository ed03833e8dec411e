"""POST /v1/checkpoint/<run>/async: the steps that an app has finished while its call is still open."""

import re
from dataclasses import dataclass
from datetime import datetime

import msgspec
from django.db import transaction

from db.commits import GroupCommit
from db.errors import TRANSIENT_ERRORS
from engine.catalog import CatalogCache
from engine.dispatch import results
from engine.dispatch.state import Changes, Trace
from engine.dispatch.storage import load_jobs, load_steps, save_traces
from engine.jobs import DISCOVERY
from engine.limits import MAX_REPLY_BYTES
from engine.loops import plan_for_queues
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
        self._commits = GroupCommit(self._database, Checkpoints().save)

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


class Checkpoints:
    def __init__(self) -> None:
        self._catalogs = CatalogCache()

    def save(self, checkpoints: list[Checkpoint]) -> list[Exception | None]:
        """For each, why it was refused, or None. The SDK gives up its call on a 409; on any other refusal it
        returns the steps in its answer, where the run can be failed with the cause."""
        if len({checkpoint.run_id for checkpoint in checkpoints}) == len(checkpoints):
            try:
                return self._save_together(checkpoints)
            except Exception as error:
                if isinstance(error, TRANSIENT_ERRORS) or len(checkpoints) == 1:
                    raise
        return [self._save_alone(checkpoint) for checkpoint in checkpoints]

    def _save_alone(self, checkpoint: Checkpoint) -> Exception | None:
        try:
            return self._save_together([checkpoint])[0]
        except Exception as error:
            return error

    @transaction.atomic
    def _save_together(self, checkpoints: list[Checkpoint]) -> list[Exception | None]:
        ids, generations = [one.run_id for one in checkpoints], [one.generation for one in checkpoints]
        now, revision, held, ended = sql.run("lock_leases", ids=ids, generations=generations)[0]
        traces, reached = _load(ids, {step.id for one in checkpoints for step in one.operations})
        functions, live = self._catalogs.at(revision).functions, set(held) - set(ended)
        refusals: list[Exception | None] = []
        for checkpoint in checkpoints:
            trace = traces.get(checkpoint.run_id)
            job = trace and trace.environment_id == checkpoint.environment_id and trace.jobs.get(DISCOVERY)
            if not (trace and job and job.generation == checkpoint.generation and job.generation in live):
                refusals.append(Refusal(409, "This call has been superseded, or its run has ended."))
                continue
            results.record_deferrals(trace, checkpoint.operations, functions[trace.function_id].slug)
            refusals.append(_record(trace, checkpoint.operations, max(reached[trace.id], job.due_at), now))
            if refusals[-1]:
                trace.changes = Changes()
        save_traces(traces.values())
        return refusals


def _load(ids: list[str], step_keys: set[str]) -> tuple[dict[str, Trace], dict[str, datetime]]:
    """Each run with only the steps that may change, and when its last step ended."""
    traces, reached = {}, {}
    for run_id, environment_id, function_id, count, size, at, deferrals in sql.run("load_progress", ids=ids):
        trace = traces[run_id] = Trace(id=run_id, environment_id=environment_id, function_id=function_id)
        trace.saved_count, trace.saved_bytes, trace.deferrals, reached[run_id] = count, size, deferrals or {}, at
    for job in load_jobs(ids):
        traces[job.run_id].jobs[job.step_key] = job
        step_keys.add(job.attempt_key or "")
    for attempt in load_steps(ids, list(step_keys)):
        traces[attempt.run_id].steps[attempt.step_key] = attempt
    return traces, reached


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
    if job.attempt or job.losses or job.attempt_key:
        job.attempt, job.losses, job.attempt_key = 0, 0, None
        trace.put_job(job)
    return None
