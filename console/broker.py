"""Celery's queue in Stepwell's own database.

The pgmq client takes a URL apart and drops its options, the socket directory and `sslmode` among them, and it opens
a pool for each of Celery's connections. These subclasses connect as Django does, and share one small pool.
"""

from functools import cache

from celery.worker import state
from kombu.transport import pgmq as transport
from pgmq import PGMQueue
from pgmq.base import PGMQConfig
from psycopg_pool import ConnectionPool

from db.listening import own_connection_target

_ENABLE_NOTIFY = """
SELECT pgmq.enable_notify_insert(%(queue)s, %(interval)s)
WHERE NOT EXISTS (SELECT FROM pgmq.notify_insert_throttle WHERE queue_name = %(queue)s)
"""


@cache
def _pool() -> ConnectionPool:
    limits = {"min_size": 1, "max_size": 2, "timeout": 5, "reconnect_timeout": 2}
    return ConnectionPool(own_connection_target(), check=ConnectionPool.check_connection, open=True, **limits)  # type: ignore[arg-type]


class _Config(PGMQConfig):
    @property
    def dsn(self) -> str:
        return own_connection_target()


class _Client(PGMQueue):  # type: ignore[no-untyped-call]
    def _init_pool(self) -> None:
        self.config = _Config(conn_string=None, init_extension=False)

    def enable_notify(self, queue: str, throttle_interval_ms: int = 250, conn: object = None) -> None:
        """Only once. It replaces a trigger, which would wait for any backup and hold up the whole queue meanwhile."""
        with _pool().connection() as database:
            database.execute("SELECT pgmq.acquire_queue_lock(%s)", [queue])
            database.execute(_ENABLE_NOTIFY, {"queue": queue, "interval": throttle_interval_ms})


class _Channel(transport.Channel):
    def _new_queue(self, queue: str, **_: object) -> None:
        """Without the listening connection that a sender has no use for."""
        self.pgmq.create_queue(self._queue_name(queue))

    def drain_events(self, *arguments: object, **options: object) -> None:
        """Asked to stop, Celery would finish a wait of two seconds and then begin another, taking tasks meanwhile."""
        if state.should_stop is not None:
            raise TimeoutError
        super().drain_events(*arguments, **options)  # type: ignore[no-untyped-call]


class Transport(transport.Transport):
    Channel = _Channel

    def _create_pgmq_client(self) -> PGMQueue:
        # A migration installs the queue's SQL, so no extension is needed.
        return _Client(conn_string=None, init_extension=False, pool=_pool())
