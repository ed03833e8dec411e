from django.db import IntegrityError, transaction
from django.utils import timezone

from access.audit import Actor
from access.models import Environment
from events.models import Webhook
from events.webhooks.forms import WebhookForm
from events.webhooks.secret_urls import directory, issue_url
from ui.lookups import first_or_404


def get_webhook(environment: Environment, webhook_id: int) -> Webhook:
    webhooks = Webhook.objects.filter(environment=environment, id=webhook_id).for_table()
    return first_or_404(webhooks, f"There is no webhook with the id {webhook_id} in {environment.name}.")


def create_webhook(actor: Actor, form: WebhookForm) -> tuple[Webhook, str] | None:
    """The webhook and its URL, or None with the reasons in the form."""
    if not form.is_valid():
        return None
    webhook = Webhook(environment=actor.environment, **form.cleaned_data)
    url = issue_url(webhook)
    try:
        with transaction.atomic():
            webhook.save()
            actor.record("create webhook", f'Create the webhook "{webhook.label}"')
    except IntegrityError:
        form.add_error("label", "Another webhook has this label.")
        return None
    return webhook, url


def replace_url(actor: Actor, webhook: Webhook) -> str:
    url = issue_url(webhook)
    with transaction.atomic():
        webhook.save(update_fields=["digest", "url_issued_at"])
        actor.record("replace webhook", f'Replace the URL of the webhook "{webhook.label}"')
    directory.forget()
    return url


def delete_webhook(actor: Actor, webhook: Webhook) -> None:
    webhook.deleted_at = timezone.now()
    with transaction.atomic():
        webhook.save(update_fields=["deleted_at"])
        actor.record("delete webhook", f'Delete the webhook "{webhook.label}"')
    directory.forget()
