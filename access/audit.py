"""Who did what, and why. An entry is written in the transaction of the change that it records."""

from collections.abc import Iterable
from dataclasses import dataclass

import psutil

from access.models import AuditEntry, Environment

CONSOLE, JSON_API, REST_API = "Console", "JSON API", "REST API"
LONGEST_REASON = 1_000


@dataclass(frozen=True)
class Actor:
    """A user or a token, acting in an environment. Without a login, the name says only which way they came."""

    environment: Environment
    name: str
    reason: str = ""

    def record(self, verb: str, summary: str, links: Iterable[tuple[str, object]] = ()) -> None:
        """Each link is the name of a page, such as "run", with the id of what it shows."""
        AuditEntry.objects.create(
            environment=self.environment,
            actor=self.name,
            reason=self.reason,
            verb=verb,
            summary=summary,
            links=[[page, str(subject)] for page, subject in links],
        )


def record_for_site(name: str, verb: str, summary: str) -> None:
    """What belongs to no environment, such as a new user. Only site admins read it."""
    AuditEntry.objects.create(actor=name, verb=verb, summary=summary, links=[])


def terminal_user() -> str:
    """The account's number if it has no name, as in many containers."""
    return f"Command line ({psutil.Process().username()})"
