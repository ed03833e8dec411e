"""Storing keys, and finding the environment that a presented key opens."""

import hashlib
import re
import time
from dataclasses import dataclass

from django.conf import settings
from django.db import transaction
from django.db.models.functions import Now

from access.models import Environment, Key, Role
from access.secrets import decrypt, encrypt

_SIGNING_PREFIX = re.compile(r"^signkey-\w+-")
NO_SIGNING_KEY = "This environment has no signing key. An admin makes one in Settings."
KEYRING_SECONDS = 2


@dataclass(frozen=True)
class Grant:
    environment: Environment
    role: int
    name: str = ""


class Keyring:
    """Every key, as of a moment ago, so that checking one costs no query."""

    def __init__(self) -> None:
        keys = list(Key.objects.filter(revoked_at=None).select_related("environment").order_by("chosen_at"))
        self._grants = {key.digest: Grant(key.environment, key.role, key.name) for key in keys}
        self._signing_keys = {
            key.environment_id: decrypt(key.encrypted) for key in keys if key.encrypted and key.chosen_at
        }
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
    if not (known := keyring_at_hand()):
        known = _keyring = Keyring()
    return known


def keyring_at_hand() -> Keyring | None:
    """For code that may not query."""
    known = _keyring
    return known if known and known.is_fresh else None


def may_call_apps(signing_key: str | None) -> bool:
    """Only `dev` calls an app unsigned."""
    return signing_key is not None or settings.DEV_MODE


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
    """A signing key signs at once only if no other does."""
    if kind == Key.Kind.SIGNING:
        fields["encrypted"] = encrypt(parse_signing_key(secret))
        if signing_key_of(environment) is None:
            fields["chosen_at"] = Now()
    key = Key.objects.create(environment=environment, kind=kind, digest=_stored_digest(kind, secret), **fields)
    transaction.on_commit(forget_keyring)
    return key


def signing_key_of(environment: Environment) -> Key | None:
    return environment.keys.filter(revoked_at=None, chosen_at__isnull=False).order_by("chosen_at").last()


@transaction.atomic
def use_option_keys(environment: Environment, event_key: str | None, signing_key: str | None) -> None:
    """In `dev`, keys given at start-up last until the next start, so dropping the option drops the key."""
    environment.keys.filter(from_options=True).delete()
    transaction.on_commit(forget_keyring)
    add_option_keys(environment, event_key, signing_key)


@transaction.atomic
def add_option_keys(environment: Environment, event_key: str | None, signing_key: str | None) -> list[str]:
    """Adds those that are new, and drops none, since other servers may have been given others. Returns warnings."""
    environment.lock()
    warnings = []
    for kind, secret in ((Key.Kind.EVENT, event_key), (Key.Kind.SIGNING, signing_key)):
        if not secret:
            continue
        option = f"--{kind}-key"
        key = Key.objects.filter(digest=_stored_digest(kind, secret)).first()
        if key is None:
            chosen = {"chosen_at": Now()} if kind == Key.Kind.SIGNING else {}
            key = add_key(environment, kind, secret, name=option, from_options=True, **chosen)
        if key.environment_id != environment.id:
            warnings.append(f"{option} is a key of {key.environment.name}, and does not open {environment.name}.")
        elif key.revoked_at:
            warnings.append(f"{option} has been revoked, and is not accepted.")
        elif environment.keys.filter(kind=kind, from_options=True, revoked_at=None).exclude(id=key.id).exists():
            warnings.append(f"Another {option} is still accepted, until it is revoked under Settings, Keys.")
    return warnings


def _stored_digest(kind: str, secret: str) -> str:
    return digest_of(kind, _bearer_hash(parse_signing_key(secret)) if kind == Key.Kind.SIGNING else secret)


def _is_hex(text: str) -> bool:
    return re.fullmatch(r"(?:[0-9a-fA-F]{2})+", text) is not None


def _bearer_hash(secret: str) -> str:
    return hashlib.sha256(bytes.fromhex(secret)).hexdigest()


def digest_of(kind: str, secret: str) -> str:
    return hashlib.sha256(f"{kind}:{secret}".encode()).hexdigest()
