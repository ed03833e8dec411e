"""A run's attempts, gathered into steps."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from django.db import connection, transaction

from runs.models import Attempt, Run, RunQuerySet, Status


@dataclass(frozen=True)
class Step:
    attempts: list[Attempt]

    @property
    def latest(self) -> Attempt:
        return self.attempts[-1]

    @property
    def began_at(self) -> datetime | None:
        return self.attempts[0].queued_at or self.attempts[0].started_at


def load_run(one: RunQuerySet, with_payloads: bool) -> tuple[Run, list[Step]]:
    """From one snapshot, so that a run is never shown as open beside the steps that ended it."""
    is_outermost = not connection.in_atomic_block
    with transaction.atomic(), connection.cursor() as cursor:
        if is_outermost:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        run = one.select_related("function__app").get()
        attempts = Attempt.objects.filter(run=run)
        return run, gather_steps(run, attempts if with_payloads else attempts.without_payloads())


def gather_steps(run: Run, attempts: Iterable[Attempt]) -> list[Step]:
    """In the order in which they began."""
    by_key = defaultdict(list)
    for attempt in sorted(attempts, key=lambda attempt: attempt.number):
        by_key[attempt.step_key].append(attempt)
    steps = [Step(own) for own in by_key.values()]
    return sorted(steps, key=lambda step: (step.began_at or run.queued_at, step.latest.name, step.latest.step_key))


def step_to_blame(run: Run, steps: list[Step]) -> Step | None:
    """The step whose error failed the run, or is holding it up."""
    if run.failed_step_key:
        return next((step for step in steps if step.latest.step_key == run.failed_step_key), None)
    return next((step for step in steps if step.latest.status == Status.RETRYING), None)
