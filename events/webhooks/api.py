from datetime import datetime
from types import SimpleNamespace

from ninja import Field, Router, Schema
from ninja.errors import HttpError
from pydantic import BaseModel, ConfigDict

from access.api import OPERATOR, VIEWER
from access.rules import ScopedRequest
from events.models import Webhook
from events.webhooks.actions import create_webhook, delete_webhook, get_webhook, replace_url
from events.webhooks.forms import WebhookForm
from ui.schemas import Listed

router = Router(auth=VIEWER)


class _Settings(BaseModel):
    label: str
    event_name: str
    name_path: str = Field("", description="A dotted path to a value in the body, which is added to the event's name.")
    id_path: str = Field("", description="A dotted path to the value in the body that deduplicates.")


class WebhookIn(_Settings):
    # A misspelt `id_path` would otherwise turn deduplication off without a word.
    model_config = ConfigDict(extra="forbid")


class WebhookOut(_Settings, Schema):
    webhook_id: int = Field(alias="id")
    created_at: datetime
    last_event_at: datetime | None = None


class WebhookWithUrl(WebhookOut):
    url: str = Field(description="Shown only this once.")


@router.get("webhooks", response=Listed[WebhookOut])
def list_webhooks(request: ScopedRequest) -> object:
    return {"items": Webhook.objects.filter(environment=request.environment).for_table()}


@router.post("webhooks", response=WebhookWithUrl, auth=OPERATOR)
def create(request: ScopedRequest, body: WebhookIn) -> object:
    form = WebhookForm(body.model_dump())
    created = create_webhook(request.actor(), form)
    if created is None:
        raise HttpError(400, " ".join(f"{name}: {error}" for name, errors in form.errors.items() for error in errors))
    webhook, url = created
    return SimpleNamespace(**vars(webhook), url=url)


@router.get("webhooks/{webhook_id}", response=WebhookOut)
def get_one_webhook(request: ScopedRequest, webhook_id: int) -> object:
    return get_webhook(request.environment, webhook_id)


@router.post("webhooks/{webhook_id}/replace-url", response=WebhookWithUrl, auth=OPERATOR)
def replace(request: ScopedRequest, webhook_id: int) -> object:
    """The old URL stops working."""
    webhook = get_webhook(request.environment, webhook_id)
    return SimpleNamespace(url=replace_url(request.actor(), webhook), **vars(webhook))


@router.delete("webhooks/{webhook_id}", response=WebhookOut, auth=OPERATOR)
def delete(request: ScopedRequest, webhook_id: int) -> object:
    """Its events stay, and still name it."""
    webhook = get_webhook(request.environment, webhook_id)
    delete_webhook(request.actor(), webhook)
    return webhook
