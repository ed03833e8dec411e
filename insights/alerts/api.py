from datetime import datetime
from typing import Literal

from ninja import Field, Router, Schema
from pydantic import BaseModel, ConfigDict

from access.api import OPERATOR, VIEWER
from access.rules import ScopedRequest
from insights.alerts import actions
from insights.alerts.forms import MuteForm, RuleForm, new_rule
from insights.alerts.models import Rule
from insights.alerts.rules.kinds import KINDS, format_window
from ui.filters import InvalidFilter, problems_in
from ui.paging import keyset_page
from ui.schemas import Listed

router = Router(auth=VIEWER)


class _Body(BaseModel):
    # A misspelt `function` would otherwise widen the rule without a word.
    model_config = ConfigDict(extra="forbid")


class RuleChange(_Body):
    app: str = ""
    function: str = ""
    event: str = Field("", description="For quiet_event.")
    threshold: float | None = Field(None, description="A failure rate from 0 to 1, a backlog, or a p99 in ms.")
    window: str | None = Field(None, description="Such as 15m, 2h or 1d.")
    min_runs: int | None = None
    channels: list[str] = Field([], description="By name. With none, every channel.")


class RuleIn(RuleChange):
    kind: str = Field(description=", ".join(KINDS))


class MuteIn(_Body):
    duration: str | None = Field(default=None, description="Such as 2h. Without one, until it is unmuted.")
    reason: str = ""


class RuleOut(RuleIn):
    rule_id: int
    title: str
    state: str = Field(description=", ".join(Rule.State.values))
    value: float | None
    sentence: str
    href: str
    evaluated_at: datetime | None
    muted: bool
    muted_until: datetime | None = Field(description="Null also for a mute with no end.")


class CauseOut(Schema):
    app: str
    function: str
    value: float | None
    sentence: str
    href: str


class AlertOut(Schema):
    alert_id: str = Field(alias="id")
    rule_id: int | None
    title: str
    fired_at: datetime
    sentence: str = Field(description="What was wrong when it fired.")
    href: str
    causes: list[CauseOut] = Field(description="What is wrong now.")
    resolved_at: datetime | None
    ending: str


class DeliveryOut(Schema):
    channel: str = Field(alias="channel.name")
    title: str = Field(alias="message.title")
    state: str
    attempts: int
    tried_at: datetime | None
    error: str


class AlertWithDeliveries(AlertOut):
    deliveries: list[DeliveryOut]


@router.get("alerts", response=Listed[AlertOut])
def list_alerts(request: ScopedRequest, state: Literal["firing", "resolved"] | None = None, cursor: str = "") -> object:
    """Newest first."""
    alerts = request.environment.alerts.all()
    return keyset_page(alerts.filter(resolved_at__isnull=state == "firing") if state else alerts, "fired_at", cursor)


@router.get("alerts/{alert_id}", response=AlertWithDeliveries)
def get_alert(request: ScopedRequest, alert_id: str) -> object:
    return actions.get_alert(request.environment, alert_id)


@router.post("alerts/{alert_id}/close", response=AlertOut, auth=OPERATOR)
def close_alert(request: ScopedRequest, alert_id: str) -> object:
    """Refused while it is over its limit."""
    return actions.close_alert(request.actor(), alert_id)


@router.get("alert-rules", response=Listed[RuleOut])
def list_rules(request: ScopedRequest) -> object:
    return {"items": _shown(request, *request.environment.alert_rules.all())}


@router.post("alert-rules", response=RuleOut, auth=OPERATOR)
def add_rule(request: ScopedRequest, body: RuleIn) -> object:
    """A setting that is left out takes its kind's default."""
    return _save(request, new_rule(request.environment, body.kind), body)


@router.post("alert-rules/suggested", response=Listed[RuleOut], auth=OPERATOR)
def add_suggested_rules(request: ScopedRequest) -> object:
    """Returns those that were not there yet."""
    return {"items": _shown(request, *actions.add_suggested_rules(request.actor()))}


@router.get("alert-rules/{rule_id}", response=RuleOut)
def get_rule(request: ScopedRequest, rule_id: int) -> object:
    return _shown(request, actions.get_rule(request.environment, rule_id))[0]


@router.patch("alert-rules/{rule_id}", response=RuleOut, auth=OPERATOR)
def change_rule(request: ScopedRequest, rule_id: int, body: RuleChange) -> object:
    return _save(request, actions.get_rule(request.environment, rule_id), body)


@router.delete("alert-rules/{rule_id}", response=RuleOut, auth=OPERATOR)
def delete_rule(request: ScopedRequest, rule_id: int) -> object:
    """Its alert resolves, and its history stays."""
    shown = get_rule(request, rule_id)
    actions.delete_rule(request.actor(), rule_id)
    return shown


@router.post("alert-rules/{rule_id}/mute", response=RuleOut, auth=OPERATOR)
def mute_rule(request: ScopedRequest, rule_id: int, body: MuteIn = MuteIn()) -> object:  # noqa: B008
    form = MuteForm(body.model_dump())
    until = form.until()
    return _shown(request, actions.mute(request.actor(form.cleaned_data["reason"]), rule_id, until))[0]


@router.post("alert-rules/{rule_id}/unmute", response=RuleOut, auth=OPERATOR)
def unmute_rule(request: ScopedRequest, rule_id: int) -> object:
    return _shown(request, actions.mute(request.actor(), rule_id, None))[0]


def _save(request: ScopedRequest, rule: Rule, body: RuleChange) -> RuleOut:
    blank, given = RuleForm(rule), body.model_dump(exclude_unset=True, exclude={"kind"})
    if foreign := [name for name, value in given.items() if name not in blank.fields and value not in (None, "")]:
        raise InvalidFilter([(name, f"A {rule.kind} rule does not take this.") for name in foreign])
    form = RuleForm(rule, {**blank.initial, **given})
    if saved := actions.save_rule(request.actor(), form):
        return _shown(request, saved)[0]
    raise InvalidFilter([(name.replace("__all__", "rule"), message) for name, message in problems_in(form)])


def _shown(request: ScopedRequest, *rules: Rule) -> list[RuleOut]:
    names = dict(request.environment.channels.values_list("id", "name"))
    as_stored = ("kind", "app", "function", "event", "threshold", "min_runs", "title", "evaluated_at")
    return [
        RuleOut(
            **{name: getattr(rule, name) for name in as_stored},
            rule_id=rule.id,
            window=format_window(rule.window) if rule.window else None,
            channels=[name for key, name in names.items() if key in rule.channel_ids],
            state=rule.state.value,
            value=None if rule.is_stale else rule.value,
            sentence="No worker has evaluated it lately." if rule.is_stale else rule.sentence,
            href="" if rule.is_stale else rule.href,
            muted=rule.is_muted,
            muted_until=rule.mute_ends_at,
        )
        for rule in rules
    ]
