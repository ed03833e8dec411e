from django.db.models import Count, FilteredRelation, Q
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from access.models import Role
from access.rules import ScopedRequest, requires_role
from insights.alerts.models import Channel, Delivery, OutboundHeartbeat
from insights.alerts.sending import actions
from insights.alerts.sending.forms import ChannelForm, HeartbeatForm
from runs.models import Heartbeat
from ui.forms import posted, render_form

_EXAMPLES = {
    "Slack": "https://hooks.slack.com/services/T…/B…/… or slack://xoxb-…/#channel",
    "PagerDuty": "pagerduty://INTEGRATION_KEY",
    "Email": "mailtos://user:password@smtp.example.com?from=a@example.com&to=b@example.com",
    "Webhook": "https://example.com/path",
    "Discord": "https://discord.com/api/webhooks/…",
    "Teams": "https://….powerplatform.com/…/workflows/…",
    "Google Chat": "https://chat.googleapis.com/v1/spaces/…",
    "Mattermost": "mmosts://chat.example.com/HOOK_TOKEN",
    "Telegram": "tgram://BOT_TOKEN/CHAT_ID",
    "Opsgenie": "opsgenie://API_KEY",
    "ntfy": "https://ntfy.sh/TOPIC or ntfys://ntfy.example.com/TOPIC",
    "Gotify": "gotifys://gotify.example.com/APP_TOKEN",
    "Pushover": "pover://USER_KEY@APP_TOKEN",
}


@requires_role(Role.ADMIN)
@require_GET
def channel_list(request: ScopedRequest) -> HttpResponse:
    return _render_list(request, HeartbeatForm())


@requires_role(Role.ADMIN)
@require_http_methods(["GET", "POST"])
def channel_page(request: ScopedRequest, channel_id: int | None = None) -> HttpResponse:
    channel = Channel() if channel_id is None else actions.get_channel(request.environment, channel_id)
    form = ChannelForm(channel, posted(request))
    if actions.save_channel(request.actor(), form):
        return _back(request)
    return render_form(request, "alerts/channel.html", form, channel=channel, examples=_EXAMPLES)


@requires_role(Role.ADMIN)
@require_POST
def try_channel(request: ScopedRequest, channel_id: int) -> HttpResponse:
    actions.try_channel(request.actor(), actions.get_channel(request.environment, channel_id))
    return redirect(reverse("channels", args=[request.environment.name], query={"tested": channel_id}))


@requires_role(Role.ADMIN)
@require_POST
def delete_channel(request: ScopedRequest, channel_id: int) -> HttpResponse:
    actions.delete_channel(request.actor(), channel_id)
    return _back(request)


@requires_role(Role.ADMIN)
@require_POST
def set_heartbeat(request: ScopedRequest) -> HttpResponse:
    form = HeartbeatForm(request.POST)
    if not form.is_valid():
        return _render_list(request, form)
    actions.set_heartbeat(request.actor(), form.cleaned_data["url"])
    return _back(request)


@requires_role(Role.ADMIN)
@require_POST
def remove_heartbeat(request: ScopedRequest) -> HttpResponse:
    actions.set_heartbeat(request.actor(), "")
    return _back(request)


def _render_list(request: ScopedRequest, form: HeartbeatForm) -> HttpResponse:
    unsent = FilteredRelation("deliveries", condition=Q(deliveries__state=Delivery.State.WAITING))
    channels = list(
        request.environment.channels.alias(unsent=unsent).annotate(waiting=Count("unsent")).order_by("name")
    )
    context = {
        "channels": channels,
        "tested": next((one for one in channels if one.tried_at and str(one.id) == request.GET.get("tested")), None),
        "heartbeat": OutboundHeartbeat.objects.filter(environment=request.environment).first(),
        "absent_roles": sorted({"engine", "worker"} - Heartbeat.living_roles()),
    }
    return render_form(request, "alerts/channels.html", form, **context)


def _back(request: ScopedRequest) -> HttpResponse:
    return redirect("channels", request.environment.name)
