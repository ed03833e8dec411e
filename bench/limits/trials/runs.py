"""What an app answers while a run goes on."""

import json
from typing import Any

import httpx

from bench.limits.user import Refused, User, order


def answer_bytes(user: User, size: int) -> None:
    assert user.run(lambda _: (200, order(size).encode()))["output"] == json.loads(order(size))


def _after(user: User, *operations: dict[str, Any]) -> dict[str, Any]:
    """A run that reports these in one answer."""
    return user.run(lambda saved: (200, None) if saved else (206, operations))


def gateway_bytes(user: User, size: int) -> None:
    user.download = order(size).encode()
    run = _after(user, {"id": "a", "op": "AIGateway", "opts": {"url": f"{user.app.url}/download", "body": {}}})
    if error := run["steps"][0]["error"]:
        raise Refused(json.dumps(error))
    assert run["steps"][0]["output"] == json.loads(order(size))


def _steps(user: User, sizes: list[int]) -> None:
    def script(saved: int) -> tuple[int, Any]:
        if saved == len(sizes):
            return 200, None
        return 206, f'[{{"id":"step-{saved}","op":"StepRun","data":{order(sizes[saved])}}}]'.encode()

    assert [step["status"] for step in user.run(script)["steps"]] == ["completed"] * len(sizes)


def output_bytes(user: User, size: int) -> None:
    _steps(user, [size])


def steps(user: User, size: int) -> None:
    _steps(user, [100] * size)


def state_bytes(user: User, size: int) -> None:
    _steps(user, [size // 10] * 9 + [size - size // 10 * 9])


def sleep_days(user: User, size: int) -> None:
    assert _after(user, {"id": "a", "op": "Sleep", "name": f"{size}d"})["status"] == "sleeping"


def _attach(user: User, sizes: list[int]) -> None:
    run_id = user.run(lambda _: (200, None))["run_id"]
    updates = [{"kind": f"k{number}", "values": {"a": "x" * (size - 8)}} for number, size in enumerate(sizes)]
    user.call(f"/v1/runs/{run_id}/metadata", {"metadata": updates})


def metadata_bytes(user: User, size: int) -> None:
    _attach(user, [size])


def metadata_updates(user: User, size: int) -> None:
    _attach(user, [100] * size)


def run_metadata_bytes(user: User, size: int) -> None:
    _attach(user, [size // 20] * 20)


def defers(user: User, size: int) -> None:
    deferred = [{"id": f"d{number}", "op": "DeferAdd", "opts": {"fn_slug": "shop-later"}} for number in range(size)]
    run = _after(user, *deferred, {"id": "a", "op": "StepRun"})
    if warnings := user.call(f"/api/runs/{run['run_id']}/export").get("metadata"):
        raise Refused(json.dumps(warnings))


def retries(user: User, size: int) -> None:
    failures = iter([(500, {"message": "Not yet"})] * size)
    run = user.ended(user.start(lambda _: next(failures, (200, None)), retries=size))
    if run["status"] == "failed":
        raise Refused(f"It was retried {len(run['steps'][0]['attempts']) - 1} times.")


def parallel_steps(user: User, size: int) -> None:
    def script(saved: int) -> tuple[int, Any]:
        if (step_id := user.context()["step_id"]) != "step":
            return 206, [{"id": step_id, "op": "StepRun", "data": {"ok": True}}]
        return (200, None) if saved == size else (206, [] if saved else planned)

    planned = [{"id": f"step-{number}", "op": "StepPlanned"} for number in range(size)]
    assert [step["status"] for step in user.run(script)["steps"]] == ["completed"] * size


def checkpoint_bytes(user: User, size: int) -> None:
    def script(_: int) -> tuple[int, Any]:
        context = user.context()
        done = ",".join(f'{{"id":"s{number}","op":"StepRun","data":{order(size // 4 - 60)}}}' for number in range(4))
        body = f'{{"qi_id":"{context["qi_id"]}","steps":[{done}]}}'.ljust(size)
        answers.append(user.server.http.post(f"/v1/checkpoint/{context['run_id']}/async", content=body))
        return 200, None

    answers: list[httpx.Response] = []
    run = user.run(script, sdk="js:v4.0.0")
    user.accepted(*answers)
    assert len(run["steps"]) == 4
