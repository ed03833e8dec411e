"""Stepwell's own health, as gauges. Those with no `environment` label are of the whole installation."""

from collections.abc import Iterator
from contextlib import suppress

from kombu.exceptions import OperationalError
from prometheus_client.core import GaugeMetricFamily

from access.models import Environment
from db.queries import database_size
from insights.metrics.broker import count_waiting_tasks
from insights.metrics.models import DatadogExport
from insights.metrics.sql import sql
from runs.models import Delta, Heartbeat, Source


def of_environment(environment: Environment) -> Iterator[GaugeMetricFamily]:
    [(waiting, set_aside, inbox_age)] = sql.run("measure_inbox", environment=environment.id)
    [(job_age,)] = sql.run("find_oldest_due_job", environment=environment.id)
    deltas = Delta.objects.filter(environment=environment).count()
    syncs = len(environment.syncs.exclude(app__source=Source.TEMPORAL).failing())
    namespaces = environment.namespaces.live().exclude(error="").count()
    gauges = [
        ("inbox_items", "Events and ended runs that are yet to be routed.", waiting),
        ("inbox_age_seconds", "How long the first of the inbox's items has waited.", inbox_age),
        ("inbox_set_aside_items", "Items that the router could not handle.", set_aside),
        ("due_job_age_seconds", "The longest wait at the head of a queue, limits and pauses aside.", job_age),
        ("uncompacted_deltas", "Changes to the figures that no worker has compacted yet.", deltas),
        ("failing_syncs", "Apps and Temporal namespaces whose latest sync failed.", syncs + namespaces),
    ]
    if export := DatadogExport.objects.filter(environment=environment).first():
        gauges.append(("datadog_lag_seconds", "The age of the first minute not yet sent.", export.lag.total_seconds()))
    for name, meaning, value in gauges:
        family = GaugeMetricFamily(f"stepwell_{name}", meaning, labels=["environment"])
        family.add_metric([environment.name], value)
        yield family


def of_installation() -> Iterator[GaugeMetricFamily]:
    roles = GaugeMetricFamily("stepwell_role_up", "Whether any process of this role is alive.", labels=["role"])
    living = Heartbeat.living_roles() | {"web"}
    for role in ("web", "engine", "worker"):
        roles.add_metric([role], int(role in living))
    yield roles

    yield GaugeMetricFamily("stepwell_database_size_bytes", "The database's size on disk.", database_size())
    tasks = None
    with suppress(OperationalError):  # a silent broker must not make the scrape time out, and hide every other metric
        tasks = count_waiting_tasks(patience=1)
    yield GaugeMetricFamily("stepwell_broker_up", "Whether the task broker answers.", int(tasks is not None))
    if tasks is not None:
        yield GaugeMetricFamily("stepwell_broker_tasks", "Tasks that wait for a worker.", tasks)
