"""Adding, changing and removing a namespace. Each is recorded in the audit log, without its key."""

from itertools import chain, count
from typing import NamedTuple

from django.db import transaction
from django.db.models.functions import Now

from access.audit import Actor
from access.models import Environment
from access.secrets import encrypt
from runs.models import App, Run, RunQuerySet, Source
from sources.store import short_name
from sources.temporal.models import FILES_APP, Namespace
from sources.temporal.namespaces.standing import forget_failure


class Settings(NamedTuple):
    address: str
    name: str
    tls: bool = False
    api_key: str | None = None  # None keeps the stored one
    ca_certificate: str = ""

    def applied_to(self, namespace: Namespace) -> Namespace:
        namespace.address, namespace.name, namespace.tls = self.address, self.name, self.tls
        namespace.ca_certificate = self.ca_certificate
        if self.api_key is not None:
            namespace.encrypted_api_key = self.api_key and encrypt(self.api_key)
        return namespace


@transaction.atomic
def add_namespace(actor: Actor, settings: Settings) -> Namespace:
    """One that is there already stays as it is. One that was removed resumes where it stopped."""
    environment = actor.environment
    environment.lock()
    namespace = environment.namespaces.filter(address=settings.address, name=settings.name).first()
    if namespace and not namespace.removed_at:
        return namespace
    if namespace:
        namespace.app.functions.update(archived_at=None)
        _open_runs(namespace).update(incomplete=False)
        namespace.removed_at = namespace.synced_at = None
    else:
        namespace = Namespace(environment=environment, app=_new_app(environment, settings))
    settings.applied_to(namespace).save()
    actor.record("add namespace", f"Add the Temporal namespace {namespace}", [("app", namespace.app_id)])
    return namespace


@transaction.atomic
def change_namespace(actor: Actor, namespace: Namespace, settings: Settings) -> None:
    settings.applied_to(namespace).save(update_fields=["address", "tls", "ca_certificate", "encrypted_api_key"])
    forget_failure(namespace)
    actor.record(
        "edit namespace", f"Change the connection to the Temporal namespace {namespace}", [("app", namespace.app_id)]
    )


@transaction.atomic
def remove_namespace(actor: Actor, namespace: Namespace) -> None:
    """Forgets its key and archives its functions. Its runs stay as they were last seen."""
    Namespace.objects.filter(id=namespace.id).update(removed_at=Now(), encrypted_api_key="")
    namespace.app.functions.update(archived_at=Now())
    forget_failure(namespace)
    namespace.app.task_queues.all().delete()
    _open_runs(namespace).update(incomplete=True)
    actor.record("remove namespace", f"Remove the Temporal namespace {namespace}", [("app", namespace.app_id)])


def _open_runs(namespace: Namespace) -> RunQuerySet:
    """Locked, as the sync locks them."""
    runs = Run.objects.filter(environment=namespace.environment_id, function__app=namespace.app_id).open()
    return Run.objects.among(runs.lock())


def _new_app(environment: Environment, settings: Settings) -> App:
    """It is named after the namespace. Another cluster's namespace of the same name also gets its address."""
    taken = set(environment.apps.filter(source=Source.TEMPORAL).values_list("name", flat=True)) | {FILES_APP}
    longer = f"{settings.name} ({settings.address})"
    names = map(short_name, chain([settings.name, longer], (f"{longer} {number}" for number in count(2))))
    name = next(name for name in names if name not in taken)
    return App.objects.create(environment=environment, source=Source.TEMPORAL, name=name)
