"""Issuing a webhook's URL, and finding the webhook that a presented secret opens."""

import hmac
import secrets
import time

from django.conf import settings
from django.utils import timezone
from django.utils.crypto import salted_hmac

from access.keys import KEYRING_SECONDS, digest_of
from db.thread import DatabaseThread
from events.models import Webhook

WEBHOOK_PREFIX = "/hooks/"

_KIND = "webhook"
_SEAL_LENGTH = 12


def issue_url(webhook: Webhook) -> str:
    """Give the webhook a new secret, for the caller to save. The URL cannot be had again."""
    secret = _sealed(secrets.token_hex(16))
    webhook.digest, webhook.url_issued_at = digest_of(_KIND, secret), timezone.now()
    return f"{settings.BASE_URL}{WEBHOOK_PREFIX}{secret}"


class Directory:
    """Every webhook, as of a moment ago, so that checking a secret costs no query."""

    def __init__(self) -> None:
        self._by_digest: dict[str, Webhook | None] = {}
        self._expires = 0.0

    async def find(self, secret: str, database: DatabaseThread) -> Webhook | None:
        digest = digest_of(_KIND, secret)
        if self._must_load(secret, digest):
            await database.run(self._load, secret, digest)
        return self._by_digest.get(digest)

    def forget(self) -> None:
        self._expires = 0.0

    def _must_load(self, secret: str, digest: str) -> bool:
        # Another process may have just issued an unknown secret. The seal tells that from a made-up one.
        return time.monotonic() >= self._expires or (digest not in self._by_digest and _is_sealed(secret))

    def _load(self, secret: str, digest: str) -> None:
        if not self._must_load(secret, digest):
            return  # a request ahead in the queue has done it
        webhooks = {webhook.digest: webhook for webhook in Webhook.objects.live()}
        if time.monotonic() >= self._expires:
            self._expires = time.monotonic() + KEYRING_SECONDS
            known = [digest]
        else:
            known = [digest, *self._by_digest]
        # A revoked secret is sealed too, so remember that it opens nothing.
        self._by_digest = {**dict.fromkeys(known), **webhooks}


directory = Directory()


def _sealed(text: str) -> str:
    return text + salted_hmac(_KIND, text, algorithm="sha256").hexdigest()[:_SEAL_LENGTH]


def _is_sealed(secret: str) -> bool:
    return hmac.compare_digest(_sealed(secret[:-_SEAL_LENGTH]).encode(), secret.encode())
