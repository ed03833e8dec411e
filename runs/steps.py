"""Reading a run's attempts: whole and gathered into steps, or only as much as the waterfall draws."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from django.db.models import F, FloatField, Func, Value
from django.db.models.functions import Left

from db.queries import run_sql
from runs.models import Attempt, Run, Status
from runs.waterfall.timings import Timing

_NAME_CHARACTERS = 300


@dataclass(frozen=True)
class Step:
    attempts: list[Attempt]

    @property
    def latest(self) -> Attempt:
        return self.attempts[-1]

    @property
    def began_at(self) -> datetime | None:
        return next((time for one in self.attempts if (time := one.queued_at or one.started_at)), None)


def load_steps(run: Run) -> list[Step]:
    """With their payloads, in the order in which they began. Those that a rerun kept come first."""
    by_key = defaultdict(list)
    for attempt in run.attempts.order_by("number"):
        by_key[attempt.step_key].append(attempt)
    steps = [Step(own) for own in by_key.values()]
    kept = sorted((step for step in steps if step.latest.kept_from_id), key=lambda step: step.latest.position or 0)
    own = (step for step in steps if not step.latest.kept_from_id)
    return kept + sorted(own, key=lambda step: (step.began_at or run.queued_at, step.latest.name, step.latest.step_key))


def load_timings(run: Run) -> list[Timing]:
    offsets = [
        Func(
            F(time) - Value(run.queued_at),
            template="1000 * date_part('epoch', %(expressions)s)",
            output_field=FloatField(),
        )
        for time in ("queued_at", "started_at", "ended_at", "wake_at")
    ]
    name = Left("name", _NAME_CHARACTERS)
    known = "step_key", "number", "parent_key", name, "kind", "status", "duration_ms", "child_run_id"
    rows = run.attempts.values_list(*known, *offsets, "kept_from", "position")
    return list(map(Timing._make, run_sql(*rows.query.sql_with_params())))  # the ORM would convert each value once more


def key_to_blame(run: Run) -> str | None:
    """The step whose error failed the run, or is holding it up."""
    if not run.failed_step_key and not run.is_open:
        return None
    blamed = {"step_key": run.failed_step_key} if run.failed_step_key else {"status": Status.RETRYING}
    return run.attempts.filter(**blamed).order_by("queued_at", "step_key").values_list("step_key", flat=True).first()
