"""What passes between Stepwell and the process that calls a channel."""

from datetime import datetime
from typing import Literal

import msgspec

MOST_SECONDS = 30  # for one call
_LEAST_TEXT = 200


class RuleFacts(msgspec.Struct, frozen=True):
    """Named and measured as in the API."""

    rule_id: int
    kind: str
    app: str
    function: str
    event: str
    threshold: float | None
    window: str | None


class CauseFacts(msgspec.Struct, frozen=True):
    app: str
    function: str
    value: float | None
    sentence: str
    url: str


class Message(msgspec.Struct, frozen=True):
    """A webhook gets every field."""

    status: Literal["firing", "resolved", "test"]
    title: str
    text: str
    environment: str
    alert_id: str
    alert_url: str
    evidence_url: str = ""
    message_id: str = ""  # the same for each try
    fired_at: datetime | None = None
    resolved_at: datetime | None = None
    rule: RuleFacts | None = None
    causes: list[CauseFacts] = []

    @property
    def incident_key(self) -> str:
        """One for all of an alert's messages makes them one incident, which its resolve closes."""
        return f"stepwell-{self.alert_id}"

    def body(self, room: int) -> str:
        """Where it must be cut, the text is, and not the links at its end."""
        alert = f"In Stepwell: {self.alert_url}"
        both = f"Evidence: {self.evidence_url}\n{alert}"
        links = both if self.evidence_url and len(both) + _LEAST_TEXT < room else alert
        most = max(room - len(links) - 2, _LEAST_TEXT)
        text = self.text if len(self.text) <= most else f"{self.text[: most - 1]}…"
        return f"{text}\n\n{links}"


class Errand(msgspec.Struct, frozen=True):
    url: str
    message: Message | None  # None for a heartbeat
    networks: list[str]  # where it may connect, besides public addresses
    seconds: int = MOST_SECONDS


class Outcome(msgspec.Struct, frozen=True):
    error: str = ""
    is_partial: bool = False  # some recipients have it, and another try would repeat it to them

    @property
    def is_sent(self) -> bool:
        return not self.error or self.is_partial
