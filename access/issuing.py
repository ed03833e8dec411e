"""Making and revoking keys, and the environments that they open."""

import secrets

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models.functions import Now

from access.audit import Actor
from access.keys import add_key, forget_keyring, signing_key_of
from access.models import Environment, Key, Role
from ui.lookups import first_or_404

FIRST_KEY_NAME = "first"


@transaction.atomic
def issue_key(actor: Actor, kind: str, name: str, role: int = Role.OPERATOR) -> str:
    """Returns the secret, which nobody is shown again."""
    actor.environment.lock()
    label = Key.Kind(kind).label
    if actor.environment.keys.filter(kind=kind, name=name, revoked_at=None).exists():
        raise ValidationError(f'There is already one named "{name}". If its secret is lost, revoke it.')
    # Every SDK takes a signing key as bare hex. The others say what they are to whoever finds one.
    secret = secrets.token_hex(32) if kind == Key.Kind.SIGNING else f"stepwell_{kind}_{secrets.token_hex(24)}"
    add_key(actor.environment, kind, secret, name=name, role=role, created_by=actor.name)
    rights = f" with the {Role(role).label.lower()} role" if kind == Key.Kind.API else ""
    actor.record("create key", f'Create the {label} "{name}"{rights}')
    return secret


@transaction.atomic
def revoke_key(actor: Actor, key_id: int) -> None:
    key = _lock(actor.environment, key_id)
    if key == signing_key_of(actor.environment):
        raise ValidationError("This key signs the calls to your apps. Sign with another before you revoke it.")
    _change(key, revoked_at=Now(), encrypted=None)
    actor.record("revoke key", f'Revoke the {key.get_kind_display()} "{key.name}"')


@transaction.atomic
def sign_with(actor: Actor, key_id: int) -> None:
    key = _lock(actor.environment, key_id, kind=Key.Kind.SIGNING)
    _change(key, chosen_at=Now())
    actor.record("rotate key", f'Sign with the signing key "{key.name}"')


@transaction.atomic
def issue_first_keys(actor: Actor) -> dict[str, str]:
    """Those that an app needs and the environment lacks, by the variable in which the SDKs look for each."""
    environment, issued = actor.environment, {}
    environment.lock()
    if not environment.keys.filter(kind=Key.Kind.EVENT).exists():  # an admin may have revoked them all on purpose
        issued["INNGEST_EVENT_KEY"] = issue_key(actor, Key.Kind.EVENT, FIRST_KEY_NAME)
    if signing_key_of(environment) is None:
        issued["INNGEST_SIGNING_KEY"] = issue_key(actor, Key.Kind.SIGNING, FIRST_KEY_NAME)
    return issued


@transaction.atomic
def create_environment(by: str, name: str) -> tuple[Environment, dict[str, str]]:
    environment, is_new = Environment.objects.get_or_create(name=name)
    if not is_new:
        raise ValidationError(f"There is already an environment named {name}.")
    actor = Actor(environment, by)
    actor.record("create environment", f"Create the environment {name}")
    return environment, issue_first_keys(actor)


def _lock(environment: Environment, key_id: int, **conditions: str) -> Key:
    environment.lock()
    keys = environment.keys.filter(id=key_id, revoked_at=None, **conditions)
    return first_or_404(keys, f"There is no such key in {environment.name}. It may have been revoked.")


def _change(key: Key, **fields: object) -> None:
    Key.objects.filter(id=key.id).update(**fields)
    transaction.on_commit(forget_keyring)
