"""Apprise's plugins for the services that a channel may be. Its others are never loaded: some act on this machine."""

import re
from typing import Any
from urllib.parse import urlsplit, urlunsplit

from apprise import AppriseAsset, NotifyFormat, NotifyType
from apprise.logger import quiet_logs
from apprise.plugins.base import NotifyBase
from apprise.plugins.custom_json import NotifyJSON
from apprise.plugins.email import NotifyEmail
from apprise.plugins.pagerduty import NotifyPagerDuty
from apprise.plugins.slack import NotifySlack

from insights.alerts.sending.messages import Message

_SCHEMES: dict[str, type[NotifyBase]] = {
    "slack": NotifySlack,
    "pagerduty": NotifyPagerDuty,
    **dict.fromkeys(["mailto", "mailtos"], NotifyEmail),
    **dict.fromkeys(["json", "jsons", "http", "https"], NotifyJSON),
}
_NAMES = {NotifySlack: "Slack", NotifyPagerDuty: "PagerDuty", NotifyEmail: "Email", NotifyJSON: "Webhook"}
_READS_FILES = ("template", "pgp", "pgppub", "pgpprv", "wkd")
_SLACK_HOSTS = ("hooks.slack.com", "hooks.slack-gov.com")
_TYPES = {"firing": NotifyType.FAILURE, "resolved": NotifyType.SUCCESS, "test": NotifyType.INFO}
_FIXED = {
    "format": NotifyFormat.TEXT,  # so that users' text is never read as markup
    "overflow": "truncate",
    "emojis": False,
    "redirect": False,  # a redirected POST becomes a GET, whose success would mean nothing
    "include_image": False,
    "store": False,
    "cto": 10,
    "rto": 10,
}


class BadUrl(Exception):
    """Its text never quotes the URL."""


def service_of(url: str) -> str:
    return _NAMES[type(_load(url))]


def notify(url: str, message: Message) -> bool:
    plugin = _load(url)
    if isinstance(plugin, NotifyJSON):
        facts = ("status", "environment", "alert_id", "alert_url", "evidence_url")
        plugin.payload_extras |= {name: getattr(message, name) for name in facts}
    if not isinstance(plugin, NotifyPagerDuty):
        return _send(plugin, message)
    # One key for all of an alert's messages makes them one incident, which its resolve closes.
    plugin.action, plugin.dedup = "map", f"stepwell-{message.alert_id}"
    plugin.click = message.evidence_url or message.alert_url
    return _send(plugin, message) and (message.status != "test" or _send(plugin, message, NotifyType.SUCCESS))


def _send(plugin: NotifyBase, message: Message, kind: NotifyType | None = None) -> bool:
    return plugin.notify(
        body=message.body,
        title=message.title,
        notify_type=kind or _TYPES[message.status],
        body_format=NotifyFormat.TEXT,
    )


def _load(url: str) -> NotifyBase:
    scheme = url.partition("://")[0].lower()
    if scheme not in _SCHEMES:
        raise BadUrl(f"A channel's URL begins with one of {', '.join(f'{one}://' for one in _SCHEMES)}.")
    plugin_class = _SCHEMES[scheme]
    try:
        with quiet_logs():  # its warnings quote parts of the URL
            if scheme == "https" and urlsplit(url).hostname in _SLACK_HOSTS:
                plugin_class = NotifySlack
            options = _parse(plugin_class, scheme, url)
            if refused := [name for name in _READS_FILES if name in options["qsd"]]:
                raise BadUrl(f'The option "{refused[0]}" is not allowed, since it can read files on this machine.')
            asset = AppriseAsset(app_id="Stepwell", app_desc="Stepwell", app_url="")
            plugin = plugin_class(**options | _FIXED, asset=asset)
    except BadUrl:
        raise
    except Exception:  # of any kind, since its text may quote the URL
        raise BadUrl(f"This {_NAMES[plugin_class]} URL lacks a part, or has one that is wrong.") from None
    if isinstance(plugin, NotifyEmail) and (plugin.invalid_targets or not plugin.targets):
        raise BadUrl("One of the recipients is not an email address.")
    return plugin


def _parse(plugin_class: type[NotifyBase], scheme: str, url: str) -> dict[str, Any]:
    if plugin_class is NotifyPagerDuty:
        # Apprise also wants an API key, which PagerDuty's Events API does not use.
        url = re.sub(r"(?<=://)(\w+)(?=$|[/?])", r"\1@unused", url, count=1)
    if not scheme.startswith("http"):
        options = plugin_class.parse_url(url)
    elif plugin_class is NotifySlack:
        options = NotifySlack.parse_native_url(url)  # type: ignore[no-untyped-call]
    else:
        # The query of a plain URL is the receiver's, and holds no options for Apprise.
        parts = urlsplit(url)
        options = plugin_class.parse_url(f"{scheme.replace('http', 'json')}://{parts.netloc}")
        options = options and options | {"fullpath": urlunsplit(("", "", parts.path, parts.query, ""))}
    if not options:
        raise ValueError
    return dict(options)
