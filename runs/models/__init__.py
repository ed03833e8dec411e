"""The execution tables. Every source writes them, and every page reads only them."""

from runs.models.apps import App, Function, FunctionQuerySet, Source, Sync
from runs.models.attempts import Attempt
from runs.models.bulk import BulkAction, BulkItem
from runs.models.dismissals import Dismissal, Remedy
from runs.models.failures import Failure
from runs.models.heartbeats import Heartbeat
from runs.models.imports import ImportedRun
from runs.models.outcomes import Outcome
from runs.models.retention import Retention
from runs.models.rollups import Delta, Measure, Rollup, Total
from runs.models.runs import OPEN_STATUSES, STATUS_PRECEDENCE, Run, RunQuerySet, Status
from runs.models.ticks import Tick

__all__ = [
    "OPEN_STATUSES",
    "STATUS_PRECEDENCE",
    "App",
    "Attempt",
    "BulkAction",
    "BulkItem",
    "Delta",
    "Dismissal",
    "Failure",
    "Function",
    "FunctionQuerySet",
    "Heartbeat",
    "ImportedRun",
    "Measure",
    "Outcome",
    "Remedy",
    "Retention",
    "Rollup",
    "Run",
    "RunQuerySet",
    "Source",
    "Status",
    "Sync",
    "Tick",
    "Total",
]
