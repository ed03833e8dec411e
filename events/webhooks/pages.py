from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from access.models import Role
from access.rules import ScopedRequest, requires_role
from events.models import Webhook
from events.webhooks.actions import create_webhook, delete_webhook, get_webhook, replace_url
from events.webhooks.forms import WebhookForm
from ui.forms import MomentField, posted, render_form


@requires_role(Role.VIEWER)
@require_GET
def webhook_list(request: ScopedRequest) -> HttpResponse:
    return _render_list(request)


@requires_role(Role.OPERATOR)
@require_http_methods(["GET", "POST"])
def create(request: ScopedRequest) -> HttpResponse:
    form = WebhookForm(posted(request))
    if created := create_webhook(request.actor(), form):
        return _render_url(request, *created)
    return render_form(request, "webhooks/create.html", form)


@requires_role(Role.OPERATOR)
@require_POST
def replace(request: ScopedRequest, webhook_id: int) -> HttpResponse:
    webhook = get_webhook(request.environment, webhook_id)
    # Reloading the page that shows the URL posts again, and must not revoke what was just handed to the sender.
    if webhook.url_issued_at > MomentField().clean(request.POST.get("seen_at")):
        return _render_list(request, f"The URL of {webhook.label} was already replaced, so it was left as it is.")
    return _render_url(request, webhook, replace_url(request.actor(), webhook))


@requires_role(Role.OPERATOR)
@require_POST
def delete(request: ScopedRequest, webhook_id: int) -> HttpResponse:
    delete_webhook(request.actor(), get_webhook(request.environment, webhook_id))
    return redirect("webhooks", request.environment.name)


def _render_list(request: ScopedRequest, refusal: str = "") -> HttpResponse:
    webhooks = list(Webhook.objects.filter(environment=request.environment).for_table())
    context = {"webhooks": webhooks, "now": timezone.now(), "refusal": refusal}
    return render(request, "webhooks/list.html", context, status=409 if refusal else 200)


def _render_url(request: ScopedRequest, webhook: Webhook, url: str) -> HttpResponse:
    """Not a redirect, which would have to keep the secret somewhere."""
    return render(request, "webhooks/url.html", {"webhook": webhook, "url": url})
