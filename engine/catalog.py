"""Every function that the engine runs, held in memory and reloaded when an app changes."""

from collections import defaultdict
from dataclasses import dataclass

from yarl import URL

from engine.flow.rules import GateRules
from engine.protocol.dialects import Dialect, dialect_of
from engine.protocol.flow import FlowOptions
from engine.protocol.registration import CancelRule, Trigger, read_function
from events.names import patterns_of
from runs.models import Function, Source


@dataclass(frozen=True)
class EngineFunction:
    id: int
    environment_id: int
    app_id: int
    slug: str
    url: URL  # of a discovery call
    max_attempts: int
    triggers: list[Trigger]
    cancel_rules: list[CancelRule]
    flow: FlowOptions
    gates: GateRules
    is_archived: bool
    is_served: bool
    is_paused: bool
    dialect: Dialect

    @property
    def has_keys(self) -> bool:
        """Whether queuing one of its runs takes a look at the event."""
        return bool(self.gates.fingerprint or self.flow.priority or self.flow.singleton)

    @classmethod
    def of(cls, function: Function) -> "EngineFunction":
        config, app = read_function(function.config), function.app
        return cls(
            id=function.id,
            environment_id=app.environment_id,
            app_id=app.id,
            slug=function.slug,
            url=URL(config.url).update_query(stepId="step"),
            max_attempts=config.max_attempts,
            triggers=[] if function.archived_at or not app.is_served else config.triggers or [],
            cancel_rules=config.cancel or [],
            flow=config,
            gates=GateRules(function.id, app.environment_id, config),
            is_archived=function.archived_at is not None,
            is_served=app.is_served,
            is_paused=function.paused_at is not None,
            dialect=dialect_of(app.sdk),
        )


class Catalog:
    def __init__(self, revision: int) -> None:
        self.revision = revision
        stored = Function.objects.filter(app__source=Source.ENGINE).select_related("app").order_by("id")
        self.functions = {function.id: EngineFunction.of(function) for function in stored}
        self._by_slug = {(one.environment_id, one.slug): one for one in self.functions.values() if not one.is_archived}
        self._triggers: dict[tuple[int, str], list[tuple[int, Trigger]]] = defaultdict(list)
        self._cancelling: set[tuple[int, str]] = set()
        for function in self.functions.values():
            self._cancelling |= {(function.environment_id, rule.event) for rule in function.cancel_rules}
            for trigger in function.triggers:
                if trigger.event:
                    self._triggers[function.environment_id, trigger.event].append((function.id, trigger))

    def find(self, environment_id: int, slug: str) -> EngineFunction | None:
        return self._by_slug.get((environment_id, slug))

    def hears(self, environment_id: int, event_name: str) -> bool:
        """Whether any trigger or cancel rule names this event."""
        return (environment_id, event_name) in self._cancelling or bool(self.listeners(environment_id, event_name))

    def listeners(self, environment_id: int, event_name: str) -> dict[int, list[Trigger]]:
        """The functions that listen to this name, each with those of its triggers that do."""
        found = defaultdict(list)
        for pattern in patterns_of(event_name):
            for function_id, trigger in self._triggers.get((environment_id, pattern), ()):
                found[function_id].append(trigger)
        return found


class CatalogCache:
    def __init__(self) -> None:
        self.last: Catalog | None = None

    def at(self, revision: int) -> Catalog:
        """`revision` is the sum of every app's, read in the caller's transaction."""
        if self.last is None or self.last.revision != revision:
            self.last = Catalog(revision)
        return self.last
