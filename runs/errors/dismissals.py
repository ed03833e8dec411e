"""Deciding that failures need no replay, and taking that back. Both act on whole chains, in one statement."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from django.core.exceptions import EmptyResultSet
from django.db import connection, transaction
from django.db.models import QuerySet
from django.http import QueryDict

from access.audit import LONGEST_REASON, Actor
from access.models import Environment
from runs.bulk.scope import runs_by_filter
from runs.control import Refused
from runs.ledger import UNRECOVERED, Recovery, chain, is_in
from runs.lookups import one_run
from runs.models import Dismissal, Run, RunQuerySet, Status
from ui.filters import InvalidFilter
from ui.formats import counted

# In order, so that two people who dismiss at once cannot deadlock.
_DISMISS = """
INSERT INTO runs_dismissal (chain_id, actor, note)
SELECT DISTINCT chain_id, %s, %s FROM ({chains}) AS chosen (chain_id) ORDER BY 1
ON CONFLICT DO NOTHING
"""


@dataclass(frozen=True)
class Scope:
    """Which runs, and how the audit log names them."""

    runs: RunQuerySet
    words: str
    links: list[tuple[str, str]]

    @classmethod
    def of_run(cls, environment: Environment, run_id: str) -> Self:
        return cls(one_run(environment, run_id), "", [("run", run_id)])

    @classmethod
    def of_filter(cls, environment: Environment, query: QueryDict) -> Self:
        words = ", ".join(f"{name}={value}" for name, values in query.lists() for value in values)
        links = [("error", group) for group in query.getlist("error_group")]
        return cls(runs_by_filter(environment, query), f" matching {words}", links)


@transaction.atomic
def dismiss(actor: Actor, scope: Scope) -> int:
    """Those of the runs that are unrecovered. The actor's reason is the note."""
    if not actor.reason.strip():
        raise InvalidFilter([("note", "Say why no replay is needed.")])
    if len(actor.reason) > LONGEST_REASON:
        raise InvalidFilter([("note", f"Use at most {LONGEST_REASON:,} characters.")])
    count = 0
    with suppress(EmptyResultSet), connection.cursor() as cursor:
        chains, parameters = _chains(scope.runs, UNRECOVERED).query.sql_with_params()
        cursor.execute(_DISMISS.format(chains=chains), [actor.name, actor.reason, *parameters])
        count = cursor.rowcount
    if not count:
        raise Refused("There is no unrecovered failure here to dismiss.")
    actor.record("dismiss", f"Dismissed {counted(count, 'failure')}{scope.words}", scope.links)
    return count


@transaction.atomic
def undo_dismissal(actor: Actor, scope: Scope) -> int:
    count, _ = Dismissal.objects.filter(chain_id__in=_chains(scope.runs, [Recovery.DISMISSED])).delete()
    if not count:
        raise Refused("There is no dismissed failure here.")
    actor.record("undismiss", f"Undid the dismissal of {counted(count, 'failure')}{scope.words}", scope.links)
    return count


def _chains(runs: RunQuerySet, states: Collection[str]) -> QuerySet[Run, tuple[str]]:
    return runs.filter(is_in(states), status=Status.FAILED).order_by().values_list(chain())
