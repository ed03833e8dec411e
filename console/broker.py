"""Celery's queue in Stepwell's own database.

The pgmq client takes a URL apart and drops its options, the socket directory and `sslmode` among them. These
subclasses make it connect exactly as Django does.
"""

from django.conf import settings
from kombu.transport import pgmq as transport
from pgmq import PGMQueue
from pgmq.base import PGMQConfig


class _Config(PGMQConfig):
    @property
    def dsn(self) -> str:
        return settings.DATABASE_URL


class _Client(PGMQueue):  # type: ignore[no-untyped-call]
    def _init_pool(self) -> None:
        self.config = _Config(conn_string=None, pool_size=4, init_extension=False)
        super()._init_pool()


class Transport(transport.Transport):
    def _create_pgmq_client(self) -> PGMQueue:
        # A migration installs the queue's SQL, so no extension is needed.
        return _Client(conn_string=None, init_extension=False)
