"""Setting up, trying and removing an environment's export."""

from django.db import transaction
from django.db.models.functions import Now
from django.utils import timezone

from access.audit import Actor
from access.secrets import encrypt
from insights.metrics.datadog.points import environment_tag, payloads
from insights.metrics.models import DatadogExport
from ui.periods import MINUTE, floor_to


@transaction.atomic
def save_export(actor: Actor, site: str, prefix: str, key: str) -> DatadogExport:
    """An empty key keeps the stored one. Minutes that are still unsent go with the new settings."""
    minute = floor_to(timezone.now(), MINUTE)
    export, _ = DatadogExport.objects.select_for_update().get_or_create(
        environment=actor.environment, defaults={"next_minute": minute, "since": minute}
    )
    if (site, prefix) != (export.site, export.prefix):
        export.since = export.next_minute
        export.minutes.all().delete()
    export.site, export.prefix, export.error = site, prefix, ""
    export.encrypted_key = encrypt(key) if key else export.encrypted_key
    export.leased_until = Now()  # which stops a sender that has the old settings
    export.save()
    actor.record("set up export", f"Send metrics to {site} as {prefix}.*{', with a new key' if key else ''}")
    return export


@transaction.atomic
def remove_export(actor: Actor) -> None:
    if export := DatadogExport.objects.select_for_update().filter(environment=actor.environment).first():
        export.delete()
        actor.record("remove export", f"Stop sending metrics to {export.site}")


def send_test(export: DatadogExport) -> bool:
    """One point, by the way that the figures take. What went wrong is kept as the export's error."""
    from insights.metrics.datadog.client import NotSent, submit

    [payload] = payloads(export.prefix, timezone.now(), {f"export.test {environment_tag(export.environment.name)}": 1})
    stored = DatadogExport.objects.filter(id=export.id, encrypted_key=export.encrypted_key)
    try:
        problem = submit(export, payload.values())
    except NotSent as error:
        problem = str(error)
    stored.update(error=problem, tried_at=Now())
    return not problem
