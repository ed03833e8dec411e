"""What an app says about itself and its functions when it syncs."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

import msgspec
from yarl import URL

from engine.durations import parse_deadline
from engine.limits import MAX_RETRIES
from engine.protocol.fields import Duration, Formula, Name, read_field
from engine.protocol.flow import FlowOptions
from engine.protocol.older_forms import modernise
from events.limits import MAX_NAME_LENGTH
from runs.cron import ticks_after

_LONGEST_JITTER = timedelta(minutes=5)


class InvalidRegistration(ValueError):
    pass


class Trigger(msgspec.Struct):
    event: Name | None = None
    expression: Formula | None = None
    cron: Name | None = None
    jitter: Duration | None = None

    def __post_init__(self) -> None:
        if not self.event and not self.cron:
            raise ValueError("a trigger needs an event or a cron schedule")
        if self.jitter and self.jitter > _LONGEST_JITTER:
            raise ValueError("the jitter may be 5 minutes at most")

    def summary(self) -> dict[str, str]:
        parts = {"event": self.event, "expression": self.expression, "cron": self.cron}
        return {name: str(part) for name, part in parts.items() if part}


class CancelRule(msgspec.Struct):
    event: Name
    condition: Formula | None = msgspec.field(default=None, name="if")
    timeout: str | None = None

    def deadline(self, now: datetime) -> datetime:
        return parse_deadline(self.timeout or "365d", now)


class _Retries(msgspec.Struct):
    attempts: int | None = None


class _Runtime(msgspec.Struct):
    url: str


class _Entry(msgspec.Struct):
    runtime: _Runtime
    retries: _Retries | None = None


class FunctionConfig(FlowOptions):
    id: Name
    steps: Annotated[dict[str, _Entry], msgspec.Meta(min_length=1)]
    name: str | None = None
    triggers: Annotated[list[Trigger], msgspec.Meta(max_length=10)] | None = None
    cancel: Annotated[list[CancelRule], msgspec.Meta(max_length=5)] | None = None

    @property
    def url(self) -> str:
        return next(iter(self.steps.values())).runtime.url

    @property
    def max_attempts(self) -> int:
        retries = (next(iter(self.steps.values())).retries or _Retries()).attempts
        return min(max(4 if retries is None else retries, 0), MAX_RETRIES) + 1


class Registration(msgspec.Struct):
    """With keys in lower case: the Python SDK writes `appname`, the others `appName`."""

    appname: Name
    url: str
    functions: list[dict[str, Any]]
    sdk: str = ""


def read_registration(sent: dict[str, Any]) -> Registration:
    try:
        return msgspec.convert({key.lower(): value for key, value in sent.items()}, Registration)
    except msgspec.ValidationError as error:
        raise InvalidRegistration(f"The app's description is not as expected: {error}.") from None


def read_function(sent: dict[str, Any]) -> FunctionConfig:
    return msgspec.convert(modernise(sent), FunctionConfig, dec_hook=read_field)


def check_function(sent: dict[str, Any]) -> FunctionConfig:
    now = datetime.now(UTC)
    try:
        config = read_function(sent)
        check_url(config.url)
        for rule in config.cancel or ():
            rule.deadline(now)
        for trigger in config.triggers or ():
            if trigger.cron:
                ticks_after(trigger.cron, now)
        for option in ("cancel", "debounce", "singleton", "priority"):
            if config.batch and getattr(config, option):
                raise ValueError(f"`batchEvents` cannot be combined with `{option}`")
    except ValueError as error:
        label = str(sent.get("id", "without an id"))[:MAX_NAME_LENGTH]
        problem = str(error).replace(". - at `$.", ", at `").replace(" - at `$.", ", at `").rstrip(".")
        raise InvalidRegistration(f"Function {label}: {problem}.") from None
    return config


def check_url(text: str) -> None:
    url = URL(text)
    if url.scheme not in ("http", "https") or not url.host:
        raise ValueError(f'"{text}" is not an http or https URL')
