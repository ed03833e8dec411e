"""The backlog's history. It is sampled, and each period keeps its peak."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime

from django.db.models import Q, Sum

from access.models import Environment
from db.statements import as_json
from runs.models import Function, Measure, Rollup
from runs.rollups.compaction import tier_parameters
from runs.rollups.sql import sql
from runs.rollups.tiers import tiers_within
from ui.periods import MINUTE, Window

# A sum's peak is not the sum of its parts' peaks, so each scope has its own.
_ENVIRONMENT = "environment"
_APP, _FUNCTION = "app", "function"


def record_backlog(environment: Environment, samples: Iterable[tuple[datetime, Mapping[int, int]]]) -> None:
    """Each sample is a time, with the backlog of each function that had one then."""
    app_of = dict(Function.objects.of(environment).values_list("id", "app"))
    rows = []
    for moment, by_function in samples:
        sizes = Counter({(_ENVIRONMENT, 0): 0})  # even at zero, to tell a calm period from one with no sample
        for function, size in by_function.items():
            sizes.update(dict.fromkeys([(_ENVIRONMENT, 0), (_APP, app_of[function]), (_FUNCTION, function)], size))
        rows += [{"moment": moment, "scope": scope, "owner": owner, "size": n} for (scope, owner), n in sizes.items()]
    sql.run("save_backlog", environment=environment.id, samples=as_json(rows), **tier_parameters())


def backlog_in_minute(environment: Environment, start: datetime) -> dict[int, int] | None:
    """The peak of each function that had a backlog. None if that minute was never sampled."""
    stored = Rollup.objects.filter(environment=environment, measure=Measure.BACKLOG, minutes=1, start=start)
    peaks = list(stored.values_list("name", "owner", "total"))
    return {owner: size for scope, owner, size in peaks if scope == _FUNCTION} if peaks else None


def backlog_peaks(
    environment: Environment, window: Window, apps: Collection[int] | None, functions: Collection[int] | None
) -> list[int | None]:
    """For each period, the peak of these functions, or else of these apps, or else of all. None if never sampled."""
    everything = Q(name=_ENVIRONMENT)
    wanted = everything
    if functions is not None:
        wanted = Q(name=_FUNCTION, owner__in=functions)
    elif apps is not None:
        wanted = Q(name=_APP, owner__in=apps)
    stored = Rollup.objects.filter(
        everything | wanted,
        environment=environment,
        measure=Measure.BACKLOG,
        minutes=tiers_within(window.since, window.width)[-1] // MINUTE,
        start__gte=window.since,
        start__lt=window.start_of(window.count),
    )
    peaks: list[int | None] = [None] * window.count
    for start, size in stored.values_list("start").annotate(size=Sum("total", filter=wanted, default=0)):
        period = (start - window.since) // window.width
        peaks[period] = max(peaks[period] or 0, size)
    return peaks
