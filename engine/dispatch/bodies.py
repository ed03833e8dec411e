"""What a call tells the app of its run. Built from the stored text, so that no payload is rewritten."""

from engine.catalog import EngineFunction
from engine.dispatch.state import RunState
from engine.jobs import Job
from engine.protocol.ids import as_uuid
from events import payloads


def events_of(run: RunState) -> str:
    return f"[{','.join(event.text for event in run.events)}]"


def steps_of(run: RunState) -> str:
    return f"{{{','.join(run.saved.values())}}}"


def for_sdk(text: str, function: EngineFunction) -> bytes:
    return (text if function.dialect.reads_lone_surrogates else payloads.without_lone_surrogates(text)).encode()


def body_of(run: RunState, job: Job, is_alone: bool, use_api: bool) -> bytes:
    context = {
        "run_id": run.id,
        "attempt": job.attempt,
        "max_attempts": run.function.max_attempts,
        "disable_immediate_execution": not is_alone,
        "use_api": use_api,
        "stack": {"stack": list(run.saved), "current": len(run.saved)},
        "step_id": job.step_key or run.function.dialect.discovery_id,
        "env": "",
        "fn_id": as_uuid(run.function_id),
        "qi_id": str(job.generation),  # a checkpoint gives it back, and so names the lease that it belongs to
    }
    more = ""
    if run.deferrals:
        more = ',"defers":' + payloads.encode({key: {"abortable": stands} for key, stands in run.deferrals.items()})
    # TypeScript 3 loses buffered checkpoints under version 1. Left to choose, it checkpoints under version 2.
    version = -1 if job.version == 1 and run.function.dialect.checkpoints else job.version
    events, steps, flag = ("[]", "{}", "true") if use_api else (events_of(run), steps_of(run), "false")
    text = (
        f'{{"event":{run.events[0].text},"events":{events},"steps":{steps},'
        f'"version":{version},"use_api":{flag},"ctx":{payloads.encode(context)}{more}}}'
    )
    return for_sdk(text, run.function)
