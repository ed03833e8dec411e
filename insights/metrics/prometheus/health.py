"""Stepwell's own health, as gauges. Those with no `environment` label are of the whole installation."""

from collections.abc import Iterator
from contextlib import suppress

from django.conf import settings
from django.utils.module_loading import import_string
from kombu.exceptions import ChannelError, OperationalError
from prometheus_client.core import GaugeMetricFamily

from access.models import Environment
from db.queries import database_size
from insights.metrics.models import DatadogExport
from insights.metrics.sql import sql
from runs.models import Delta, Heartbeat, Source

# A silent broker must not make the scrape time out, which would hide every other metric.
_IMPATIENT = {"max_retries": 0, "socket_connect_timeout": 1, "socket_timeout": 1}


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
    tasks = _tasks_in_outside_broker() if settings.BROKER_URL else _tasks_in_database()
    yield GaugeMetricFamily("stepwell_broker_up", "Whether the task broker answers.", int(tasks is not None))
    if tasks is not None:
        yield GaugeMetricFamily("stepwell_broker_tasks", "Tasks that wait for a worker.", tasks)


def _tasks_in_database() -> int:
    return int(sql.run("count_tasks")[0][0]) if sql.run("find_task_queue") else 0


def _tasks_in_outside_broker() -> int | None:
    task_app = import_string(settings.TASK_APP)
    broker = task_app.connection_for_read(connect_timeout=1, transport_options=_IMPATIENT)
    with suppress(OperationalError, OSError, *broker.connection_errors, *broker.channel_errors), broker:
        try:
            queue = broker.default_channel.queue_declare(task_app.conf.task_default_queue, passive=True)
            return int(queue.message_count)
        except ChannelError:  # Redis has no such thing as an empty queue
            return 0
    return None
