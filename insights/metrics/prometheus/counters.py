"""Totals that never go backwards.

A true total falls when a late span changes a run's status or takes a run back, and Prometheus would read the fall as a
restart and count the whole total again. So a scrape stores what it is about to show, and shows no less than any scrape
before it. A counter that is ahead stands still until the true total has caught up.
"""

import operator
from collections import Counter, defaultdict
from collections.abc import Mapping

from access.models import Environment
from db.statements import as_json
from insights.metrics.figures import Names
from insights.metrics.models import Counters
from insights.metrics.sql import sql
from runs.rollups.reading import totals_of_all_time

ENDINGS = ("completed", "failed", "cancelled")
_COUNTED = (*ENDINGS, "steps")


def advance_counters(environment: Environment, functions: Mapping[int, Names]) -> dict[Names, Counter[str]]:
    """For these functions, even at zero, and for every function that has been shown before."""
    stored = Counters.objects.filter(environment=environment)
    shown = {owner: counts for owner, *counts in stored.values_list("function_id", *_COUNTED)}
    totals, raised = totals_of_all_time(environment), []
    for owner, (app, function) in functions.items():
        counts = {name: totals.get((owner, name), 0) for name in _COUNTED}
        if owner not in shown or any(map(operator.gt, counts.values(), shown[owner])):
            raised.append({"id": owner, "app": app, "function": function, **counts})
    sql.run("raise_counters", environment=environment.id, counters=as_json(raised))

    counters: dict[Names, Counter[str]] = defaultdict(Counter)
    for app, function, *highest in stored.values_list("app", "function", *_COUNTED):
        counters[app, function].update(dict(zip(_COUNTED, highest, strict=True)))
    return counters
