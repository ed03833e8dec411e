"""What has become of a failure. A run and all its replays are one *chain*, which is named by its first run's id."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.core.exceptions import EmptyResultSet
from django.db import models
from django.db.models import Case, Exists, Expression, Func, Min, OuterRef, Q, Subquery, Value, When
from django.db.models.functions import Coalesce
from django.db.models.lookups import In, IsNull

from db.queries import run_sql
from runs.models import Failure, Remedy, Run, RunQuerySet, Status


class Recovery(models.TextChoices):
    """The first of these that holds for a chain. `Remedy.rank` is a place in this order."""

    RECOVERED = "recovered", "Recovered"  # one of its replays completed
    REPLAYING = "replaying", "Being replayed"
    DISMISSED = "dismissed", "Dismissed"
    FAILED_AGAIN = "failed_again", "Failed again"
    NOT_REPLAYED = "not_replayed", "Not replayed"  # or only by replays that were cancelled


UNRECOVERED = (Recovery.FAILED_AGAIN, Recovery.NOT_REPLAYED)
FEW = 500

# Each ledger's chains that have a remedy, by state, and their failed runs. Every other chain has one failed run, so
# those need only be counted: while remedies are few, as in an incident, little is left to join or to group.
# The padding joins nothing. Without it, a new group and its bulk replay could each be taken for one row, and every
# failure would be compared with every replay. Being materialized, it also rules out parallel workers, which take
# longer to start than the join does.
_COUNT_TREATED = """
WITH failure (ledger, chain_id, run_id) AS {kept} ({failures}),
padding AS MATERIALIZED (SELECT FROM generate_series(1, 100))
SELECT ledger, rank, count(*), sum(runs)::bigint FROM (
    SELECT ledger, min(rank) AS rank, count(*) AS runs FROM (
        SELECT ledger, chain_id, min(rank) AS rank
        FROM (SELECT * FROM failure UNION ALL SELECT NULL, NULL, NULL FROM padding) AS padded
        JOIN runs_remedy USING (chain_id)
        GROUP BY run_id, chain_id, ledger
    ) AS run GROUP BY chain_id, ledger
) AS chain
GROUP BY ledger, rank
"""
_COUNT_ALL = "UNION ALL SELECT 0, NULL, count(*), 0 FROM failure"


@dataclass(frozen=True)
class Ledger:
    """How many chains are in each state."""

    counts: Counter[str] = field(default_factory=Counter)

    @property
    def failed(self) -> int:
        return self.counts.total()

    @property
    def unrecovered(self) -> int:
        return sum(self.counts[state] for state in UNRECOVERED)

    @property
    def is_settled(self) -> bool:
        return not self.unrecovered and not self.counts[Recovery.REPLAYING]


def chain() -> Coalesce:
    """For annotating runs."""
    return Coalesce("original", "id", output_field=models.TextField())


def recovery() -> Coalesce:
    """For annotating runs. It is read from the replays themselves, so it cannot go stale."""
    states = by_recovery({state: state.value for state in Recovery})
    return Coalesce(states, Value(Recovery.NOT_REPLAYED), output_field=models.TextField())


def by_recovery(words: Mapping[Recovery, str]) -> Func:
    """For annotating runs: the words for their chain's state. Null if it has none, or nothing was done about it."""
    best = Remedy.objects.filter(chain_id=_own_chain()).values(best=Func("rank", function=Min.function))
    ranked, shape = Value([words.get(state) for state in Recovery]), "(%(expressions)s]"
    return Func(ranked, Subquery(best), arg_joiner="::text[])[1 + ", template=shape, output_field=models.TextField())


def has_later_in(runs: models.QuerySet[Run]) -> Exists:
    """For filtering runs: a later run of the same chain is among these. The latest stands for its chain."""
    by_time = Q(queued_at__gt=OuterRef("queued_at")) | Q(queued_at=OuterRef("queued_at"), id__gt=OuterRef("id"))
    is_later = Q(IsNull(OuterRef("original"), True)) | by_time
    return Exists(runs.filter(is_later, original=_own_chain()))


def with_recovery(runs: RunQuerySet) -> RunQuerySet:
    """Gives each failed run its `recovery_state`."""
    return runs.annotate(recovery_state=Case(When(status=Status.FAILED, then=recovery())))


def in_recovery(runs: RunQuerySet, state: str) -> RunQuerySet:
    """One failed run for each chain in this state, which may also be "unrecovered" or "all"."""
    failed = runs.filter(status=Status.FAILED)
    latest = failed.filter(_row_by_row(~has_later_in(failed)))
    if state == "all":
        return latest
    states = UNRECOVERED if state == "unrecovered" else [state]
    if Recovery.NOT_REPLAYED not in states:
        # A rare state would be sought through every failure, so the chains that may be in it are looked up.
        remedies = Remedy.objects.filter(rank=Recovery.values.index(state))
        if len(chains := list(remedies.values_list("chain_id", flat=True)[: FEW + 1])) <= FEW:
            latest = latest.among([*chains, *Run.objects.among(chains, "original").values_list("id", flat=True)])
    return latest.filter(is_in(states))


def is_in(states: Collection[str]) -> Case:
    """For filtering runs."""
    return _row_by_row(In(recovery(), list(states)))


def ledger_of(runs: RunQuerySet, since: datetime | None = None) -> Ledger:
    """For the failed ones among any runs. It is quicker if told that none ended before `since`."""
    parts = runs.filter(status=Status.FAILED).split_at(since)
    first, *rest = (part.values_list(Value(0), chain(), "id") for part in parts)
    return _count_chains(first.union(*rest, all=True) if rest else first)[0]


def ledger_of_failures(failures: models.QuerySet[Failure]) -> Ledger:
    """For final ones. It is several times quicker than for their runs."""
    return _count_chains(failures.values_list(Value(0), "chain_id", "run"))[0]


def ledgers_by_group(failures: models.QuerySet[Failure], totals: Mapping[str, int]) -> defaultdict[str, Ledger]:
    """For final ones, given how many of them each group has."""
    return _count_chains(failures.values_list("error_group", "chain_id", "run"), totals)


def _count_chains(rows: models.QuerySet[Any, Any], totals: Mapping[Any, int] | None = None) -> defaultdict[Any, Ledger]:
    """Each row gives its ledger, its chain and its run. Without totals, they must all be in ledger 0."""
    ledgers: defaultdict[Any, Ledger] = defaultdict(Ledger)
    try:
        failures, parameters = rows.order_by().query.sql_with_params()
    except EmptyResultSet:
        return ledgers
    # Failures are read again from an index sooner than they are kept. Runs are not.
    kept = "NOT MATERIALIZED" if rows.model is Failure else "MATERIALIZED"
    statement = _COUNT_TREATED.format(failures=failures, kept=kept) + (_COUNT_ALL if totals is None else "")
    untreated = Counter(totals)
    for key, rank, chains, runs in run_sql(statement, parameters):
        if rank is None:
            untreated[key] += chains
        else:
            ledgers[key].counts[Recovery.values[rank]] = chains
            untreated[key] -= runs
    for key, count in (+untreated).items():
        ledgers[key].counts[Recovery.NOT_REPLAYED] = count
    return ledgers


def _row_by_row(condition: Expression) -> Case:
    """Left bare, it would be planned from statistics that a bulk replay has just made wrong."""
    return Case(When(condition, then=True), default=False)


def _own_chain() -> Coalesce:
    return Coalesce(OuterRef("original"), OuterRef("id"), output_field=models.TextField())
