"""What an app says about itself and its functions when it syncs."""

from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec
from yarl import URL

from engine.durations import parse_deadline
from engine.expressions import ExpressionError, compile_expression
from engine.limits import MAX_RETRIES
from events.limits import MAX_NAME_LENGTH

Name = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_NAME_LENGTH)]

# Options that are stored and shown, but that the engine does not act on.
UNAPPLIED_OPTIONS = (
    "batchEvents",
    "concurrency",
    "debounce",
    "idempotency",
    "priority",
    "rateLimit",
    "singleton",
    "throttle",
    "timeouts",
)


class InvalidRegistration(ValueError):
    pass


class Trigger(msgspec.Struct, omit_defaults=True):
    event: Name | None = None
    expression: str | None = None
    cron: str | None = None

    def __post_init__(self) -> None:
        if not self.event and not self.cron:
            raise ValueError("a trigger needs an event or a cron schedule")


class CancelRule(msgspec.Struct):
    event: Name
    condition: str | None = msgspec.field(default=None, name="if")
    timeout: str | None = None

    def deadline(self, now: datetime) -> datetime:
        return parse_deadline(self.timeout or "365d", now)


class _Retries(msgspec.Struct):
    attempts: int = 4


class _Runtime(msgspec.Struct):
    url: str


class _Entry(msgspec.Struct):
    runtime: _Runtime
    retries: _Retries | None = None


class FunctionConfig(msgspec.Struct):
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
        retries = next(iter(self.steps.values())).retries or _Retries()
        return min(max(retries.attempts, 0), MAX_RETRIES) + 1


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


def check_function(sent: dict[str, Any]) -> FunctionConfig:
    try:
        config = msgspec.convert(sent, FunctionConfig)
        check_url(config.url)
        for trigger in config.triggers or ():
            _check_expression(trigger.expression)
        for rule in config.cancel or ():
            _check_expression(rule.condition)
            rule.deadline(datetime.now(UTC))
    except ValueError as error:
        label = str(sent.get("id", "without an id"))[:MAX_NAME_LENGTH]
        raise InvalidRegistration(f"Function {label}: {str(error).rstrip('.')}.") from None
    return config


def check_url(text: str) -> None:
    url = URL(text)
    if url.scheme not in ("http", "https") or not url.host:
        raise ValueError(f'"{text}" is not an http or https URL')


def unapplied_options(sent: dict[str, Any], config: FunctionConfig) -> list[str]:
    cron = ["cron"] if any(trigger.cron for trigger in config.triggers or ()) else []
    return cron + [option for option in UNAPPLIED_OPTIONS if sent.get(option)]


def _check_expression(source: str | None) -> None:
    if not source:
        return
    try:
        compile_expression(source)
    except ExpressionError as error:
        raise ValueError(f"the expression `{source[:200]}` is invalid: {error}") from None
