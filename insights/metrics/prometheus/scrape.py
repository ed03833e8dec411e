"""One environment's metrics. Everything is read from the database, so any web process gives the same answer."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

from django.http import HttpResponse
from django.utils import timezone
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from access.models import Environment
from insights.metrics.figures import FigureReader
from insights.metrics.prometheus import health
from insights.metrics.prometheus.counters import ENDINGS, advance_counters
from runs.control import backlog_of
from runs.rollups.reading import window_for
from ui.filters import TimeRange

_RECENT = timedelta(minutes=5)
_LABELS = ("environment", "app", "function")
_QUANTILES = ("0.5", "0.9", "0.99")


@dataclass(frozen=True)
class Scrape:
    environment: Environment

    def response(self) -> HttpResponse:
        return HttpResponse(generate_latest(self), content_type=CONTENT_TYPE_PLAIN_0_0_4)

    def collect(self) -> Iterator[Metric]:
        reader = FigureReader(self.environment)
        yield from self._totals(reader)
        yield from self._recent(reader)
        yield from health.of_environment(self.environment)
        yield from health.of_installation()

    def _totals(self, reader: FigureReader) -> list[Metric]:
        runs = CounterMetricFamily("inngest_function_runs", "Runs that have ended.", labels=[*_LABELS, "status"])
        steps = CounterMetricFamily("inngest_steps", "Steps that have started, each counted once.", labels=_LABELS)
        for names, counts in advance_counters(self.environment, reader.names).items():
            labels = [self.environment.name, *names]
            for status in ENDINGS:
                runs.add_metric([*labels, status], counts[status])
            steps.add_metric(labels, counts["steps"])
        return [runs, steps]

    def _recent(self, reader: FigureReader) -> list[Metric]:
        backlog = GaugeMetricFamily("inngest_function_backlog", "Due work that has no slot yet.", labels=_LABELS)
        failures = GaugeMetricFamily(
            "inngest_function_failure_ratio", "Failed / (failed + completed) in the last 5 minutes.", labels=_LABELS
        )
        runs = Metric("inngest_function_duration_seconds", "Active time of runs in the last 5 minutes.", "summary")
        steps = Metric("inngest_steps_duration_seconds", "Execution time of steps in the last 5 minutes.", "summary")
        window = window_for(self.environment, TimeRange(timezone.now() - _RECENT, None))
        for names, figures in reader.read(window, backlog_of(self.environment)).items():
            labels = [self.environment.name, *names]
            for gauge, value in ((backlog, figures.backlog), (failures, figures.failure_rate)):
                if value is not None:
                    gauge.add_metric(labels, value)
            named = dict(zip(_LABELS, labels, strict=True))
            for summary, durations in ((runs, figures.run_ms), (steps, figures.step_ms)):
                for quantile, milliseconds in zip(_QUANTILES, durations or (), strict=False):
                    summary.add_sample(summary.name, named | {"quantile": quantile}, round(milliseconds / 1000, 6))
        return [backlog, failures, runs, steps]
