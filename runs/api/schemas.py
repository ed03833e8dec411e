"""What the JSON API returns."""

from datetime import datetime
from typing import Annotated, Any

from msgspec import Raw
from ninja import Field, Schema
from pydantic import AfterValidator

from ui.schemas import Listed

# Stored JSON text, written into the answer exactly as it was received.
Exact = Annotated[Any, AfterValidator(lambda text: Raw(text) if isinstance(text, str) else text)]


class FunctionOut(Schema):
    function_id: str = Field(alias="function.key")
    app_id: str = Field(alias="function.app.name")
    name: str = Field(alias="function.name")
    triggers: list[dict[str, str]] = Field(alias="function.triggers")
    paused_at: datetime | None = Field(alias="function.paused_at")
    archived_at: datetime | None = Field(alias="function.archived_at")
    volume: int
    volume_before: int = Field(description="In as long a range that ends where this begins.")
    completed: int
    failed: int
    retrying: int
    failure_rate: float | None = Field(description="From 0 to 1; null if no run ended in the range.")
    backlog: int
    p90_ms: float | None = Field(description="Of `active_ms`, among the runs that ended in the range.")
    last_run_at: datetime | None = Field(alias="function.last_run_at")


class _Timed(Schema):
    queued_at: datetime | None
    started_at: datetime | None
    ended_at: datetime | None
    duration_ms: float | None
    error_type: str | None
    error_message: str | None
    input_tokens: int | None
    output_tokens: int | None


class RunOut(_Timed):
    run_id: str = Field(alias="id")
    status: str
    app_id: str = Field(alias="function.app.name")
    function_id: str = Field(alias="function.key")
    source: str
    external_id: str | None = Field(description="Its id in its own source.")
    external_status: str | None = Field(description="Its status in its own source's words.")
    incomplete: bool = Field(description="Part of its trace never came.")
    event_id: str | None
    active_ms: float | None
    failed_step: str | None
    replay_of: str | None = Field(alias="replay_of_id")
    edited: bool = Field(alias="is_edited", description="It is a replay whose payload a person changed.")
    parent_id: str | None = Field(description="The run that invoked this one.")


class AttemptOut(_Timed):
    attempt: int = Field(alias="number")
    status: str = Field(alias="outcome")
    model: str | None
    error: Exact


class StepOut(Schema):
    step_id: str = Field(alias="latest.step_key")
    parent_step_id: str | None = Field(alias="latest.parent_key", description="The step that a span is inside.")
    step_name: str = Field(alias="latest.name")
    kind: str = Field(alias="latest.kind")
    status: str = Field(alias="latest.status")
    duration_ms: float | None = Field(alias="latest.duration_ms")
    wake_at: datetime | None = Field(alias="latest.wake_at")
    input: Exact = Field(alias="latest.input")
    output: Exact = Field(alias="latest.output")
    error: Exact = Field(alias="latest.error")
    metadata: dict[str, Any] | None = Field(alias="latest.attributes")
    child_run_id: str | None = Field(alias="latest.child_run_id")
    kept_from: str | None = Field(alias="latest.kept_from_id", description="In a rerun, the run in which it executed.")
    attempts: list[AttemptOut]


class LinkOut(Schema):
    label: str
    href: str = Field(description="The path of a page.")


class FixOut(Schema):
    label: str
    post: str | None = Field(alias="api", description="The call that does it.")
    body: dict[str, str] = Field(alias="fields")


class DiagnosisOut(Schema):
    kind: str
    sentence: str
    needs_attention: bool = Field(description="False for what is meant to happen, such as a sleep.")
    evidence: list[LinkOut]
    fixes: list[FixOut]


class RunDetailOut(RunOut):
    output: Exact
    error: Exact
    metadata: dict[str, Any] | None = Field(alias="attributes")
    more_event_ids: list[str] | None = Field(description="The rest of its batch.")
    cancel_reason: str | None
    cancel_event_id: str | None
    why: str | None = Field(description="The sentence of its first diagnosis.")
    diagnoses: list[DiagnosisOut] = Field(description="Why it is not moving, or why it ran twice.")
    replays: list[str] = Field(alias="replay_ids")
    steps: list[StepOut]


class TickOut(Schema):
    cron: str
    due_at: datetime
    state: str = Field(description="fired, late, missed, backfilled, paused or removed")
    why: str | None
    fired_at: datetime | None
    event_id: str | None


class FunctionList(Listed[FunctionOut]):
    since: datetime = Field(description="The range that was counted: the one asked for, widened to whole periods.")
    until: datetime | None


class PauseOut(Schema):
    function_id: str = Field(alias="function.key")
    app_id: str = Field(alias="function.app.name")
    paused_at: datetime | None = Field(alias="function.paused_at")
    bulk_action_id: str | None = Field(description="It is cancelling the queued runs, and resumes it at its end.")


class InvokedOut(Schema):
    event_id: str
