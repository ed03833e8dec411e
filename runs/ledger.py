"""What has become of a failure. A run and all its replays are one *chain*, which is named by its first run's id."""

from django.db import models
from django.db.models import Case, Exists, OuterRef, Q, Subquery, Value, When
from django.db.models.functions import Coalesce

from runs.models import OPEN_STATUSES, Dismissal, Run, Status


class Recovery(models.TextChoices):
    """The first of these that holds for a chain."""

    RECOVERED = "recovered", "Recovered"  # one of its replays completed
    REPLAYING = "replaying", "Being replayed"
    DISMISSED = "dismissed", "Dismissed"
    FAILED_AGAIN = "failed_again", "Failed again"
    NOT_REPLAYED = "not_replayed", "Not replayed"  # or only by replays that were cancelled


UNRECOVERED = (Recovery.FAILED_AGAIN, Recovery.NOT_REPLAYED)


def chain() -> Coalesce:
    """For annotating runs."""
    return Coalesce("original", "id", output_field=models.TextField())


def recovery() -> Coalesce:
    """For annotating runs. It is read from the replays themselves, so it cannot go stale."""
    replays = Run.objects.filter(original=_own_chain())
    state = Case(When(status=Status.COMPLETED, then=Value(Recovery.RECOVERED)), default=Value(Recovery.REPLAYING))
    hopeful = replays.filter(Q(status=Status.COMPLETED) | Q(status__in=OPEN_STATUSES)).annotate(state=state)
    return Coalesce(
        Subquery(hopeful.order_by("state").values("state")[:1]),
        Subquery(Dismissal.objects.filter(chain_id=_own_chain()).values(state=Value(Recovery.DISMISSED))),
        Subquery(replays.filter(status=Status.FAILED).values(state=Value(Recovery.FAILED_AGAIN))[:1]),
        Value(Recovery.NOT_REPLAYED),
        output_field=models.TextField(),
    )


def has_later_in(runs: models.QuerySet[Run]) -> Exists:
    """For filtering runs: a later run of the same chain is among these. The latest stands for its chain."""
    return Exists(runs.filter(original=_own_chain(), queued_at__gt=OuterRef("queued_at")))


def _own_chain() -> Coalesce:
    return Coalesce(OuterRef("original"), OuterRef("id"), output_field=models.TextField())
