"""One attempt to sync a URL, whether a person or the poller makes it."""

import aiohttp
from django.db.models import Q
from django.db.models.functions import Now

from access.keys import keyring
from access.models import Environment
from engine.digests import digest
from engine.protocol.registration import InvalidRegistration
from engine.syncing.asking import Failed, InBand, OutOfBand, Reply, ask
from engine.syncing.history import record_sync, serve_url
from engine.syncing.register import register_app
from runs.models import Sync


class SyncAttempt:
    """Make it, `ask`, then `record`. Asking uses no database, since the app may call back in the meantime."""

    def __init__(self, environment_name: str, url: str) -> None:
        environment = Environment.objects.annotate(now=Now()).get(name=environment_name)
        self._environment, self._started_at = environment, environment.now
        self._signing_key = keyring().signing_key(environment.id)
        self._url = serve_url(url)
        # The same every time: the TypeScript SDK puts it in its functions' URLs, so a new one would change them all.
        self._request_id = digest(self._url)

    async def ask(self, http: aiohttp.ClientSession) -> Reply:
        return await ask(http, self._url, self._request_id, self._signing_key)

    def record(self, reply: Reply) -> Sync:
        """The result, under the URL that was asked."""
        match reply:
            case Failed(problem):
                arrived = None
            case OutOfBand(problem):
                arrived = self._arrived()
            case InBand(registration):
                try:
                    arrived, problem = register_app(self._environment, registration, self._request_id, self._url)[0], ""
                except InvalidRegistration as error:
                    arrived, problem = self._arrived(), str(error)
        if arrived is None:
            return record_sync(self._environment, self._url, problem)
        if arrived.url == self._url:
            return arrived
        return record_sync(self._environment, self._url, arrived.error, arrived.app)

    def _arrived(self) -> Sync | None:
        since = self._environment.syncs.filter(checked_at__gte=self._started_at)
        # The Elixir SDK does not pass the request's id on.
        ours = Q(request_ids__contains=[self._request_id]) | Q(url=self._url)
        return since.filter(ours).order_by("checked_at").last()
