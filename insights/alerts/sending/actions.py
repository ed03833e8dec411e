"""Changes to channels and the heartbeat. The audit log names a channel, and never its URL."""

from django.conf import settings
from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from access.audit import Actor
from access.models import Environment
from access.secrets import encrypt
from db.fields import new_id
from insights.alerts.models import Channel, OutboundHeartbeat
from insights.alerts.sending.calls import call, record
from insights.alerts.sending.forms import ChannelForm
from insights.alerts.sending.messages import Message, Outcome
from ui.lookups import first_or_404

MOST_CHANNELS = 20


def get_channel(environment: Environment, channel_id: int) -> Channel:
    channels = environment.channels.filter(id=channel_id)
    return first_or_404(channels, f"There is no channel with the id {channel_id} in {environment.name}.")


@transaction.atomic
def save_channel(actor: Actor, form: ChannelForm) -> bool:
    """False with the reasons in the form."""
    if not form.is_valid():
        return False
    actor.environment.lock()
    channel, name, url = form.channel, form.cleaned_data["name"], form.cleaned_data["url"]
    others = actor.environment.channels.exclude(id=channel.id or 0)
    if others.filter(name=name).exists():
        form.add_error("name", "Another channel has this name.")
    elif others.count() >= MOST_CHANNELS:
        form.add_error(None, f"An environment can have {MOST_CHANNELS} channels.")
    if form.errors:
        return False
    fields = {"name": name, "service": channel.service, **(_with_url(url) if url else {})}
    if channel.id:
        actor.environment.channels.filter(id=channel.id).update(**fields)
        actor.record("change channel", f'Change the {"URL" if url else "name"} of the alert channel "{name}"')
    else:
        actor.environment.channels.create(**fields)
        actor.record("add channel", f'Add the alert channel "{name}" ({channel.service})')
    return True


@transaction.atomic
def delete_channel(actor: Actor, channel_id: int) -> None:
    """A rule that named only this channel then goes to all, which is better than to none."""
    rules = list(actor.environment.alert_rules.select_for_update())  # all, so that no evaluation is writing to it
    channel = get_channel(actor.environment, channel_id)
    for rule in rules:
        if channel.id in rule.channel_ids:
            rule.channel_ids.remove(channel.id)
            rule.save(update_fields=["channel_ids"])
    actor.record("delete channel", f'Delete the alert channel "{channel.name}"')
    channel.delete()


def try_channel(actor: Actor, channel: Channel) -> Outcome:
    """Sends a test now, ahead of anything that waits."""
    environment = actor.environment.name
    text = f'This is a test of the channel "{channel.name}". Nothing is wrong.'
    page = settings.BASE_URL + reverse("alerts", args=[environment])
    actor.record("test channel", f'Test the alert channel "{channel.name}"')
    title = f"Test from Stepwell ({environment})"
    outcome = call(channel, Message("test", title, text, environment, new_id(), page, message_id=new_id()))
    record(channel, outcome)
    return outcome


@transaction.atomic
def set_heartbeat(actor: Actor, url: str) -> None:
    """An empty URL turns it off."""
    if url:
        OutboundHeartbeat.objects.update_or_create(_with_url(url), environment=actor.environment)
        actor.record("set heartbeat", "Set the heartbeat's URL")
    elif OutboundHeartbeat.objects.filter(environment=actor.environment).delete()[0]:
        actor.record("remove heartbeat", "Turn the heartbeat off")


def _with_url(url: str) -> dict[str, object]:
    untried = {"failures": 0, "error": "", "tried_at": None, "sent_at": None}
    return {"encrypted_url": encrypt(url), "due_at": timezone.now(), **untried}
