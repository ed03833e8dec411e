from datetime import datetime, timedelta

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.utils import timezone

from access.models import Environment
from db.fields import IdField, new_id
from insights.alerts.rules.kinds import KINDS, format_figure, format_window
from runs.rollups.tiers import END_OF_TIME

STALE_AFTER = timedelta(minutes=1)


class Destination(models.Model):
    """An outside address that Stepwell calls, and how that has been going."""

    encrypted_url = models.TextField()
    due_at = models.DateTimeField(default=timezone.now)  # not to be called before this
    busy_until = models.DateTimeField(default=timezone.now)  # a worker's lease
    failures = models.IntegerField(default=0)  # in a row
    error = models.TextField(default="")  # of the latest try
    tried_at = models.DateTimeField(null=True)
    sent_at = models.DateTimeField(null=True)

    class Meta:
        abstract = True


class Channel(Destination):
    id = models.AutoField(primary_key=True)
    environment = models.ForeignKey(Environment, models.CASCADE, related_name="channels")
    name = models.TextField()
    service = models.TextField()

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["environment", "name"], name="channel_name")]


class OutboundHeartbeat(Destination):
    environment = models.OneToOneField(Environment, models.CASCADE, primary_key=True, related_name="+")


class Rule(models.Model):
    class State(models.TextChoices):
        FIRING = "firing"
        OK = "ok", "OK"
        NO_DATA = "no_data", "Too little data"
        ERROR = "error", "Cannot evaluate"
        STALE = "stale", "Not evaluated"

    id = models.AutoField(primary_key=True)
    environment = models.ForeignKey(Environment, models.CASCADE, related_name="alert_rules")
    kind = models.TextField()
    # Names, as in the filters, so that functions which come later are covered. Empty is any.
    app = models.TextField(default="")
    function = models.TextField(default="")
    event = models.TextField(default="")
    threshold = models.FloatField(null=True)  # a share, a count or milliseconds
    window = models.DurationField(null=True)
    min_runs = models.IntegerField(null=True)
    channel_ids = ArrayField(models.IntegerField(), default=list)  # empty is all of them
    muted_until = models.DateTimeField(null=True)
    changed_at = models.DateTimeField(default=timezone.now)

    # The latest evaluation.
    evaluated_at = models.DateTimeField(null=True)
    verdict = models.TextField(choices=State, default=State.STALE)
    value = models.FloatField(null=True)
    sentence = models.TextField(default="")
    href = models.TextField(default="")

    class Meta:
        ordering = ["id"]

    @property
    def condition(self) -> str:
        if self.kind == "quiet_event" and self.window:
            return f"{self.event or 'A trigger event'} quiet for {format_window(self.window)}"
        if self.threshold is None:
            return KINDS[self.kind].label
        over = "" if self.kind == "failure_rate" and self.threshold == 1 else "over "
        return f"{KINDS[self.kind].label} {over}{format_figure(self.kind, self.threshold)}"

    @property
    def terms(self) -> str:
        window = f"in {format_window(self.window)}" if self.window and self.kind != "quiet_event" else ""
        return f"{window}, from {self.min_runs:,} runs" if self.min_runs and self.min_runs > 1 else window

    @property
    def scope(self) -> str:
        return " / ".join(filter(None, (self.app, self.function)))

    @property
    def title(self) -> str:
        return f"{self.condition} in {self.scope}" if self.scope else self.condition

    @property
    def figure(self) -> str:
        return "" if self.value is None or self.is_stale else format_figure(self.kind, self.value)

    @property
    def is_stale(self) -> bool:
        return self.evaluated_at is None or timezone.now() - self.evaluated_at > STALE_AFTER

    @property
    def state(self) -> State:
        return self.State.STALE if self.is_stale else self.State(self.verdict)

    @property
    def is_muted(self) -> bool:
        return self.is_muted_at(timezone.now())

    def is_muted_at(self, moment: datetime) -> bool:
        return self.muted_until is not None and moment < self.muted_until

    @property
    def mute_ends_at(self) -> datetime | None:
        return self.muted_until if self.is_muted and self.muted_until != END_OF_TIME else None


class Alert(models.Model):
    """One spell in which a rule fired, however many functions were behind it."""

    id = IdField(primary_key=True, default=new_id)
    environment = models.ForeignKey(Environment, models.CASCADE, related_name="alerts", db_index=False)
    rule = models.ForeignKey(Rule, models.SET_NULL, null=True, related_name="alerts")
    title = models.TextField()
    fired_at = models.DateTimeField()
    sentence = models.TextField()  # what was wrong when it fired
    href = models.TextField()
    resolved_at = models.DateTimeField(null=True)
    ending = models.TextField(default="")  # why it resolved

    # While it fires.
    causes = models.JSONField(default=list)  # what is wrong now, worst first: `Finding`s with subject and value
    subjects = models.JSONField(default=dict)  # each that has been a cause, and whether channels were told of it
    is_waiting = models.BooleanField(default=False)  # nothing is over its limit, but a cause has yet to show recovery
    calm_since = models.DateTimeField(null=True)
    told_channel_ids = ArrayField(models.IntegerField(), default=list)
    told_at = models.DateTimeField(null=True)
    was_muted = models.BooleanField(default=False)  # at its latest evaluation

    class Meta:
        constraints = [models.UniqueConstraint(fields=["rule"], condition=Q(resolved_at=None), name="alert_once")]
        indexes = [
            models.Index(fields=["environment", "fired_at"], name="alert_by_time"),
            models.Index(fields=["environment"], condition=Q(resolved_at=None), name="alert_firing"),
        ]

    @property
    def can_close(self) -> bool:
        """Whether it would stay closed."""
        is_blind = self.rule is not None and self.rule.verdict == Rule.State.ERROR
        return self.resolved_at is None and (self.is_waiting or not self.causes or is_blind)


class Delivery(models.Model):
    """A message for one channel. Each channel's are sent in the order of their ids."""

    class State(models.TextChoices):
        WAITING = "waiting"
        SENT = "sent"
        ABANDONED = "abandoned"

    channel = models.ForeignKey(Channel, models.CASCADE, related_name="deliveries")
    alert = models.ForeignKey(Alert, models.CASCADE, related_name="deliveries")
    message = models.JSONField()  # a `sending.messages.Message`
    created_at = models.DateTimeField()
    state = models.TextField(choices=State, default=State.WAITING)
    attempts = models.IntegerField(default=0)
    tried_at = models.DateTimeField(null=True)
    error = models.TextField(default="")

    class Meta:
        ordering = ["id"]
        indexes = [models.Index(fields=["channel", "id"], condition=Q(state="waiting"), name="delivery_waiting")]
