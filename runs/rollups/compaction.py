"""Moves deltas into the rollups. Readers add whatever is still waiting, so no figure depends on when this runs."""

from django.db import transaction
from django.utils import timezone

from access.models import Environment
from db.statements import as_json
from runs.models import Delta, Measure, Rollup
from runs.rollups.histograms import tidy
from runs.rollups.sql import sql
from runs.rollups.tiers import MINUTES_KEPT, TIERS
from ui.periods import MINUTE

_DELTAS_AT_ONCE = 50_000


def compact(at_once: int = _DELTAS_AT_ONCE) -> None:
    """Everything that has been committed so far."""
    ids = Delta.objects.order_by("id").values_list("id", flat=True)
    newest = ids.last() or 0
    while (oldest := ids.filter(id__lte=newest).first()) is not None:
        compact_between(oldest, min(oldest + at_once - 1, newest))


@transaction.atomic
def compact_between(first_id: int, last_id: int) -> None:
    sql.run("lock_compaction")
    rows = sql.run("take_deltas", first=first_id, last=last_id, **tier_parameters())
    merged = [(*key, total, (cells := tidy(histogram)) and cells.hex()) for *key, total, histogram in rows]
    sql.run("save_rollups", rollups=as_json(merged))


def forget_old_minutes() -> None:
    environments = list(Environment.objects.values_list("id", flat=True))
    minutes = Rollup.objects.filter(environment__in=environments, measure__in=Measure.values, minutes=1)
    with transaction.atomic():
        sql.run("lock_compaction")
        minutes.filter(start__lt=timezone.now() - MINUTES_KEPT).delete()


def tier_parameters() -> dict[str, object]:
    """For the statements that write each tier."""
    return {"tiers": [tier // MINUTE for tier in TIERS], "oldest_minute": timezone.now() - MINUTES_KEPT}
