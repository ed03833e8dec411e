"""The services that a channel may be, and Apprise's plugin for each. Its others are never loaded.

Some of those act on this machine, and some open incidents that nothing here could close.
"""

import re
from typing import Any, NamedTuple
from urllib.parse import urlsplit, urlunsplit

import msgspec
import requests
from apprise import AppriseAsset, NotifyFormat, NotifyType
from apprise.logger import quiet_logs
from apprise.plugins.base import NotifyBase
from apprise.plugins.custom_json import NotifyJSON
from apprise.plugins.discord import NotifyDiscord
from apprise.plugins.email import NotifyEmail
from apprise.plugins.google_chat import NotifyGoogleChat
from apprise.plugins.gotify import NotifyGotify
from apprise.plugins.mattermost import NotifyMattermost
from apprise.plugins.ntfy import NotifyNtfy
from apprise.plugins.opsgenie import OPSGENIE_API_LOOKUP, NotifyOpsgenie
from apprise.plugins.pagerduty import NotifyPagerDuty
from apprise.plugins.pushover import NotifyPushover
from apprise.plugins.slack import NotifySlack
from apprise.plugins.telegram import NotifyTelegram
from apprise.plugins.workflows import NotifyWorkflows

from insights.alerts.sending.messages import Message


class _Service(NamedTuple):
    name: str
    plugin: type[NotifyBase]
    schemes: str
    reads_markup: bool = False  # mentions, links or tags, which its plugin does not escape


_SLACK = _Service("Slack", NotifySlack, "slack")
_WEBHOOK = _Service("Webhook", NotifyJSON, "http https json jsons")
_SERVICES = [
    _SLACK,
    _Service("PagerDuty", NotifyPagerDuty, "pagerduty"),
    _Service("Email", NotifyEmail, "mailto mailtos"),
    _WEBHOOK,
    _Service("Discord", NotifyDiscord, "discord", reads_markup=True),
    _Service("Teams", NotifyWorkflows, "workflow workflows", reads_markup=True),
    _Service("Google Chat", NotifyGoogleChat, "gchat", reads_markup=True),
    _Service("Mattermost", NotifyMattermost, "mmost mmosts", reads_markup=True),
    _Service("Telegram", NotifyTelegram, "tgram", reads_markup=True),
    _Service("Opsgenie", NotifyOpsgenie, "opsgenie", reads_markup=True),
    _Service("ntfy", NotifyNtfy, "ntfy ntfys"),
    _Service("Gotify", NotifyGotify, "gotify gotifys"),
    _Service("Pushover", NotifyPushover, "pover"),
]
_BY_SCHEME = {scheme: service for service in _SERVICES for scheme in service.schemes.split()}
_READS_FILES = ("template", "pgp", "pgppub", "pgpprv", "wkd")
_SLACK_HOSTS = ("hooks.slack.com", "hooks.slack-gov.com")
_TYPES = {"firing": NotifyType.FAILURE, "resolved": NotifyType.SUCCESS, "test": NotifyType.INFO}
_FIXED = {
    "format": NotifyFormat.TEXT,  # so that users' text is never read as markup
    "overflow": "upstream",  # Apprise would cut off the links, so `_send` does the cutting
    "emojis": False,
    "redirect": False,  # a redirected POST becomes a GET, whose success would mean nothing
    "include_image": False,
    "store": False,
    "cto": 10,
    "rto": 10,
}
# A space of no width after each of these breaks every mention, link, tag and entity, and cannot be seen.
_DISARMED = str.maketrans({mark: f"{mark}\N{ZERO WIDTH SPACE}" for mark in "@<]&"})


class BadUrl(Exception):
    """Its text never quotes the URL."""


def service_of(url: str) -> str:
    return _load(url)[0].name


def notify(url: str, message: Message) -> bool:
    service, plugin = _load(url)
    if service is _WEBHOOK:
        assert isinstance(plugin, NotifyJSON)
        facts = msgspec.to_builtins(message)
        del facts["title"], facts["text"]  # which Apprise adds
        plugin.payload_extras |= facts
    if service.reads_markup:
        words = {"title": message.title.translate(_DISARMED), "text": message.text.translate(_DISARMED)}
        message = msgspec.structs.replace(message, **words)
    if not isinstance(plugin, NotifyPagerDuty | NotifyOpsgenie):
        return _send(plugin, message, _TYPES[message.status])
    # A test opens an incident and closes it.
    is_opened = message.status == "resolved" or _open_incident(plugin, message)
    return is_opened and (message.status == "firing" or _close_incident(plugin, message))


def _open_incident(plugin: NotifyPagerDuty | NotifyOpsgenie, message: Message) -> bool:
    if isinstance(plugin, NotifyOpsgenie):
        plugin.action, plugin.alias = "new", message.incident_key
    else:
        plugin.action, plugin.dedup = "trigger", message.incident_key
        plugin.click = message.evidence_url or message.alert_url
    return _send(plugin, message, _TYPES[message.status])


def _close_incident(plugin: NotifyPagerDuty | NotifyOpsgenie, message: Message) -> bool:
    if isinstance(plugin, NotifyPagerDuty):
        plugin.action, plugin.dedup = "resolve", message.incident_key
        return _send(plugin, message, NotifyType.SUCCESS)
    # The plugin closes only what it remembers having opened, and this process remembers nothing.
    url = f"{OPSGENIE_API_LOOKUP[str(plugin.region_name)]}/{message.incident_key}/close"
    note = {"source": "Stepwell", "note": message.text}
    return bool(plugin._fetch(requests.post, url, note, {"identifierType": "alias"})[0])  # type: ignore[no-untyped-call]


def _send(plugin: NotifyBase, message: Message, kind: NotifyType) -> bool:
    body = message.body(plugin.body_maxlen - len(message.title) - 20)  # some put the title in the body, with marks
    return plugin.notify(body=body, title=message.title, notify_type=kind, body_format=NotifyFormat.TEXT)


def _load(url: str) -> tuple[_Service, NotifyBase]:
    scheme = url.partition("://")[0].lower()
    if scheme not in _BY_SCHEME:
        raise BadUrl("This is not the URL of a service that a channel can be. Write it like one of those below.")
    service = _BY_SCHEME[scheme]
    try:
        with quiet_logs():  # its warnings quote parts of the URL
            if scheme == "https":
                service = _owner_of(url)
            options = _parse(service, scheme, url)
            if refused := [name for name in _READS_FILES if name in options["qsd"]]:
                raise BadUrl(f'The option "{refused[0]}" is not allowed, since it can read files on this machine.')
            asset = AppriseAsset(app_id="Stepwell", app_desc="Stepwell", app_url="", image_url_mask="")
            plugin = service.plugin(**options | _FIXED, asset=asset)
    except BadUrl:
        raise
    except Exception:  # of any kind, since its text may quote the URL
        raise BadUrl(f"This {service.name} URL lacks a part, or has one that is wrong.") from None
    if isinstance(plugin, NotifyEmail) and (plugin.invalid_targets or not plugin.targets):
        raise BadUrl("One of the recipients is not an email address.")
    return service, plugin


def _owner_of(url: str) -> _Service:
    """People paste the address that a service gave them."""
    if urlsplit(url).hostname in _SLACK_HOSTS:
        return _SLACK
    return next((service for service in _SERVICES if _parse_native(service, url)), _WEBHOOK)


def _parse_native(service: _Service, url: str) -> Any:
    return service.plugin.parse_native_url(url)


def _parse(service: _Service, scheme: str, url: str) -> dict[str, Any]:
    if service.plugin is NotifyPagerDuty:
        # Apprise also wants an API key, which PagerDuty's Events API does not use.
        url = re.sub(r"(?<=://)(\w+)(?=$|[/?])", r"\1@unused", url, count=1)
        options = service.plugin.parse_url(url)
        options = options and options | {part: options[part] or "Stepwell" for part in ("source", "component")}
    elif not scheme.startswith("http"):
        options = service.plugin.parse_url(url)
    elif service is not _WEBHOOK:
        options = _parse_native(service, url)
    else:
        # The query of a plain URL is the receiver's, and holds no options for Apprise.
        parts = urlsplit(url)
        options = service.plugin.parse_url(f"{scheme.replace('http', 'json')}://{parts.netloc}")
        options = options and options | {"fullpath": urlunsplit(("", "", parts.path, parts.query, ""))}
    if not options:
        raise ValueError
    return dict(options)
