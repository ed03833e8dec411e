"""What passes between Stepwell and the process that calls a channel."""

from typing import Literal

import msgspec

MOST_SECONDS = 30  # for one call


class Message(msgspec.Struct, frozen=True):
    status: Literal["firing", "resolved", "test"]
    title: str
    text: str
    environment: str
    alert_id: str
    alert_url: str
    evidence_url: str = ""

    @property
    def body(self) -> str:
        evidence = f"Evidence: {self.evidence_url}\n" if self.evidence_url else ""
        return f"{self.text}\n\n{evidence}In Stepwell: {self.alert_url}"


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
