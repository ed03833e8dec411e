"""Event names as functions know them: who listens to each, and which name was probably meant."""

from collections import defaultdict
from difflib import get_close_matches

from access.models import Environment
from events.names import patterns_of, received_names
from runs.models import Function

_MOST_COMPARED = 5_000
_LEAST_LIKENESS = 0.7


class Listeners:
    """The functions that have an event trigger now."""

    def __init__(self, environment: Environment) -> None:
        self._by_pattern: dict[str, list[Function]] = defaultdict(list)
        for function in Function.objects.of(environment).filter(archived_at=None).order_by("name", "id"):
            for trigger in function.triggers:
                if pattern := trigger.get("event"):
                    self._by_pattern[pattern].append(function)

    def of(self, name: str) -> list[Function]:
        return list(dict.fromkeys(one for pattern in patterns_of(name) for one in self._by_pattern.get(pattern, ())))

    @property
    def names(self) -> list[str]:
        """Those that can be sent: no wildcards, and none of the engine's own."""
        return sorted(name for name in self._by_pattern if not name.endswith("*") and not name.startswith("inngest/"))


def names_containing(environment: Environment, text: str, limit: int) -> list[str]:
    """Names that were received or are listened to. Those that begin with the text come first, the shortest first."""
    text = text.lower()
    listened = [name for name in Listeners(environment).names if text in name.lower()]
    names = {*listened, *received_names(environment, text, 10 * limit)}
    return sorted(names, key=lambda name: (not name.lower().startswith(text), bool(text) and len(name), name))[:limit]


def closest_name(environment: Environment, name: str, listeners: Listeners) -> str | None:
    """A name that is listened to if one is close, since that is what a sender most likely meant."""
    return _closest(name, listeners.names) or _closest(name, received_names(environment, "", _MOST_COMPARED))


def _closest(name: str, known: list[str]) -> str | None:
    by_lower_case = {other.lower(): other for other in known if other != name}
    close = get_close_matches(name.lower(), by_lower_case, 1, _LEAST_LIKENESS)
    return by_lower_case[close[0]] if close else None
