"""What an app registers, and what starts its runs."""

from typing import Any

from bench.limits.user import Refused, User, numbers, order
from tests.support.waiting import wait_for


def invocation_bytes(user: User, size: int) -> None:
    user.script = lambda _: (200, "done")
    user.register()
    assert user.server.run_of(user.call("/api/functions/work/invoke", order(size))["event_id"], "completed")


def triggers(user: User, size: int) -> None:
    user.register(triggers=[{"event": f"go-{number}"} for number in range(size)])


def cancel_rules(user: User, size: int) -> None:
    user.run(lambda _: (200, None), cancel=[{"event": f"stop-{number}"} for number in range(size)])


def concurrency_limits(user: User, size: int) -> None:
    user.register(concurrency=[{"limit": 1, "key": f"event.data.k{number}"} for number in range(size)])


def jitter_seconds(user: User, size: int) -> None:
    user.register(triggers=[{"cron": "0 0 31 2 *", "jitter": f"{size}s"}])


def debounce_days(user: User, size: int) -> None:
    user.register(debounce={"period": f"{size}d"})


def throttle_days(user: User, size: int) -> None:
    user.register(throttle={"limit": 1, "period": f"{size}d"})


def rate_limit_hours(user: User, size: int) -> None:
    user.register(rateLimit={"limit": 1, "period": f"{size}h"})


def functions(user: User, size: int) -> None:
    names = [f"task-{next(numbers)}" for _ in range(size)]
    user.sync(
        [user.function(id=name, triggers=[{"event": name, "expression": f"event.v == '{name}'"}]) for name in names]
    )
    assert user.server.routed(user.server.send(names[-1]))["outcomes"]
    user.page("functions/")
    user.register()  # archives them


def _batch(user: User, events: int, data: str = "{}") -> None:
    user.script = lambda _: (200, None)
    # The key keeps what is left over out of the next trial's batch.
    user.register(batchEvents={"maxSize": events, "timeout": "1d", "key": str(next(numbers))})
    event = f'{{"name":"go","data":{data}}}'
    counts = [min(5_000, events - sent) for sent in range(0, events, 5_000)]
    ids = [one for count in counts for one in user.call("/e/test", f"[{','.join([event] * count)}]")["ids"]]
    run_id = wait_for(lambda: user.server.routed(ids[0])["runs"])[0]["run_id"]
    taken = 1 + len(user.ended(run_id)["more_event_ids"])
    if taken < events:
        raise Refused(f"The first run took {taken:,} events.")


def batch_events(user: User, size: int) -> None:
    _batch(user, size)


def batch_bytes(user: User, size: int) -> None:
    _batch(user, size // 2**16, order(2**16 - 200))


def _trigger_on(user: User, condition: str, data: Any = None) -> None:
    user.run(lambda _: (200, None), data=data, triggers=[{"event": "go", "expression": condition}])


def expression_length(user: User, size: int) -> None:
    _trigger_on(user, " && ".join(["event.name != 'other'"] * (size // 25)).ljust(size))


def expression_depth(user: User, size: int) -> None:
    _trigger_on(user, "!" * (size - 1) + ("true" if size % 2 else "false"))


def expression_steps(user: User, size: int) -> None:
    _trigger_on(user, "!(1 in event.data.ids)", {"ids": [0] * size})


def pattern_length(user: User, size: int) -> None:
    _trigger_on(user, f"event.name.matches('{'go|'.ljust(size, 'a')}')")
