"""A function's configuration in words, for its page."""

from collections.abc import Iterator

from engine.protocol.flow import Concurrency
from engine.protocol.registration import FunctionConfig
from ui.formats import length_of

SHARED = {"env": ", shared across the environment", "account": ", shared across all environments"}
_SINGLETON = {"skip": "a new one is skipped", "cancel": "a new one cancels the old"}


def settings_in_words(config: FunctionConfig) -> Iterator[tuple[str, str]]:
    yield "Retries", f"{config.max_attempts - 1} for each step"
    for limit in config.concurrency_limits:
        yield "Concurrency", _limit(limit, "Steps executing")
    for limit in config.run_concurrency or ():
        yield "Concurrency", _limit(limit, "Runs open")
    if throttle := config.throttle:
        burst = f", with a burst of {throttle.burst:,}" if throttle.burst else ""
        yield (
            "Throttle",
            f"{throttle.limit:,} in {length_of(throttle.period)}{_per(throttle.key)}{burst}; the rest wait",
        )
    if rate := config.rate_limit:
        yield "Rate limit", f"{rate.limit:,} in {length_of(rate.period)}{_per(rate.key)}; the rest start no run"
    if config.idempotency:
        yield "Idempotency", f"One run in 24h{_per(config.idempotency)}"
    if debounce := config.debounce:
        longest = f", or after {length_of(debounce.timeout)} at most" if debounce.timeout else ""
        yield "Debounce", f"Starts after {length_of(debounce.period)} of quiet{_per(debounce.key)}{longest}"
    if batch := config.batch:
        size = f"Up to {batch.max_size:,} events, or {length_of(batch.timeout)}"
        yield "Batch", f"{size}{_per(batch.key)}{_if(batch.condition)}"
    if config.priority:
        yield "Priority", str(config.priority.run)
    if singleton := config.singleton:
        yield "Singleton", f"One open run{_per(singleton.key)}; {_SINGLETON[singleton.mode]}"
    for edge in ("start", "finish"):
        if timeout := getattr(config.timeouts, edge, None):
            yield "Timeout", f"Cancelled unless it can {edge} within {length_of(timeout)}"
    for rule in config.cancel or ():
        yield "Cancelled by", f"{rule.event}{_if(rule.condition)}{f', within {rule.timeout}' if rule.timeout else ''}"


def _limit(limit: Concurrency, what: str) -> str:
    return f"{what} at once: {limit.slots:,}{_per(limit.key)}{SHARED.get(limit.scope or '', '')}"


def _per(key: object) -> str:
    return f" for each {key}" if key else ""


def _if(condition: object) -> str:
    return f" if {condition}" if condition else ""
