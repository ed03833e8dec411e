"""Links from figures to the runs behind them."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from django.urls import reverse
from django.utils.http import urlencode

from access.models import Environment
from runs.models import Function, Status
from runs.rollups.histograms import MOST_ERROR
from ui.periods import Window


@dataclass(frozen=True)
class RunLinks:
    url: str
    window: Window
    scope: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, environment: Environment, window: Window, **scope: str) -> Self:
        return cls(reverse("runs", args=[environment.name]), window, {name: one for name, one in scope.items() if one})

    def for_function(self, function: Function, **scope: str) -> Self:
        return type(self)(self.url, self.window, function.scope | scope)

    def for_figures(self, p90_ms: float | None) -> dict[str, str]:
        """For the headline figures of these functions."""
        return {
            "volume": self.in_window(time="started"),
            "before": self.now(time="started", **self.window.before.query()),
            "failed": self.in_window(status=Status.FAILED),
            "retrying": self.now(status=Status.RETRYING),
            "backlog": self.now(backlog="true"),
            "p90": self.in_window(min_active=at_least(p90_ms or 0)),
        }

    def now(self, **filters: Any) -> str:
        """For a figure that has no range."""
        return f"{self.url}?{urlencode(self.scope | filters, doseq=True)}"

    def in_window(self, **filters: Any) -> str:
        return f"{self.now(**filters)}&{self.window.query_string}"

    def in_periods(self, **filters: Any) -> list[str]:
        start = self.now(**filters)
        return [f"{start}&{query}" for query in self._period_queries]

    @cached_property
    def _period_queries(self) -> list[str]:
        return [urlencode(self.window.query(period)) for period in range(self.window.count)]


def at_least(estimate_ms: float) -> str:
    """A duration filter that keeps everything which a percentile's estimate stands for."""
    least = estimate_ms / (1 + MOST_ERROR)
    return f"{math.floor(least)}ms" if least >= 100 else f"{math.floor(least * 1000) / 1000:g}ms"
