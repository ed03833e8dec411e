"""Event names: those that have been received, and the triggers that a name sets off."""

from functools import lru_cache

from access.models import Environment
from events.sql import sql


def received_names(environment: Environment, containing: str, limit: int) -> list[str]:
    return [row[0] for row in sql.run("list_names", environment_id=environment.id, part=containing, limit=limit)]


@lru_cache(maxsize=4096)
def patterns_of(name: str) -> list[str]:
    """The name itself, and each wildcard that covers it."""
    return [name, *(f"{name[: place + 1]}*" for place, character in enumerate(name) if character in "/.")]
