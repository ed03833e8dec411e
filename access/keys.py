"""Storing keys, and finding the environment that a presented key opens."""

import hashlib
import re
import time
from dataclasses import dataclass

from django.conf import settings
from django.db import transaction

from access.models import Environment, Key, Role
from access.secrets import decrypt, encrypt

_SIGNING_PREFIX = re.compile(r"^signkey-\w+-")
KEYRING_SECONDS = 2


@dataclass(frozen=True)
class Grant:
    environment: Environment
    role: int
    name: str = ""


class Keyring:
    """Every key, as of a moment ago, so that checking one costs no query."""

    def __init__(self) -> None:
        keys = list(Key.objects.select_related("environment").order_by("created_at"))
        self._grants = {key.digest: Grant(key.environment, key.role, key.name) for key in keys}
        self._signing_keys = {key.environment_id: decrypt(key.encrypted) for key in keys if key.encrypted}
        self._without_key: dict[str, Grant] = {}
        if settings.DEV_MODE:
            # `dev` asks for a kind of key only once it has been given one.
            dev = Environment.objects.get(name=settings.DEFAULT_ENVIRONMENT)
            given = {key.kind for key in keys if key.environment == dev}
            self._without_key = {kind: Grant(dev, Role.ADMIN) for kind in Key.Kind.values if kind not in given}
        self._expires = time.monotonic() + KEYRING_SECONDS

    @property
    def is_fresh(self) -> bool:
        return time.monotonic() < self._expires

    def grant(self, kind: str, presented: str) -> Grant | None:
        if kind == Key.Kind.SIGNING:
            # SDKs present the key's hash; REST clients present the key itself.
            presented = _SIGNING_PREFIX.sub("", presented)
            forms = [presented, _bearer_hash(presented)] if _is_hex(presented) else []
        else:
            forms = [presented]
        for form in forms:
            if grant := self._grants.get(digest_of(kind, form)):
                return grant
        return self._without_key.get(kind)

    def signing_key(self, environment_id: int) -> str | None:
        return self._signing_keys.get(environment_id)


_keyring: Keyring | None = None


def keyring() -> Keyring:
    global _keyring
    if _keyring is None or not _keyring.is_fresh:
        _keyring = Keyring()
    return _keyring


def forget_keyring() -> None:
    global _keyring
    _keyring = None


def parse_signing_key(key: str) -> str:
    """The hex part, which is what signs."""
    secret = _SIGNING_PREFIX.sub("", key)
    if not _is_hex(secret):
        raise ValueError("A signing key is an even number of hex digits, such as `openssl rand -hex 32` prints.")
    return secret


def add_key(environment: Environment, kind: str, secret: str, **fields: object) -> Key:
    if kind == Key.Kind.SIGNING:
        secret = parse_signing_key(secret)
        fields["encrypted"] = encrypt(secret)
        secret = _bearer_hash(secret)
    key = Key.objects.create(environment=environment, kind=kind, digest=digest_of(kind, secret), **fields)
    forget_keyring()
    return key


@transaction.atomic
def use_option_keys(environment: Environment, event_key: str | None, signing_key: str | None) -> None:
    """Keys given at start-up last until the next start, so dropping the option drops the key."""
    environment.keys.filter(from_options=True).delete()
    for kind, secret in ((Key.Kind.EVENT, event_key), (Key.Kind.SIGNING, signing_key)):
        if secret:
            add_key(environment, kind, secret, from_options=True)


def _is_hex(text: str) -> bool:
    return re.fullmatch(r"(?:[0-9a-fA-F]{2})+", text) is not None


def _bearer_hash(secret: str) -> str:
    return hashlib.sha256(bytes.fromhex(secret)).hexdigest()


def digest_of(kind: str, secret: str) -> str:
    return hashlib.sha256(f"{kind}:{secret}".encode()).hexdigest()
