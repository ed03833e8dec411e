"""The length of the workers' queue."""

from django.conf import settings
from django.utils.module_loading import import_string
from kombu.exceptions import ChannelError, OperationalError

from insights.metrics.sql import sql


def count_waiting_tasks(patience: float) -> int:
    """Without making the queue. Raises OperationalError if an outside broker is silent for `patience` seconds."""
    if not settings.BROKER_URL:
        return int(sql.run("count_tasks")[0][0]) if sql.run("find_task_queue") else 0
    task_app = import_string(settings.TASK_APP)
    options = {"max_retries": 0, "socket_connect_timeout": patience, "socket_timeout": patience}
    broker = task_app.connection_for_read(connect_timeout=patience, transport_options=options)
    # Declaring makes nothing in Redis, where kombu's passive check forgets the key prefix and so finds no queue.
    is_passive = broker.transport.driver_type == "amqp"
    try:
        with broker:
            queue = broker.default_channel.queue_declare(task_app.conf.task_default_queue, passive=is_passive)
            return int(queue.message_count)
    except ChannelError:  # no worker has made it yet
        return 0
    except (OSError, *broker.connection_errors, *broker.channel_errors) as error:
        raise OperationalError(str(error)) from error
