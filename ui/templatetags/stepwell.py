from datetime import UTC, datetime
from functools import cache
from typing import Any

from django import template
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from lucide.templatetags.lucide import lucide

from ui.formats import (
    DASH,
    counted,
    format_change,
    format_duration,
    format_exact,
    format_percent,
    format_relative,
    milliseconds_between,
    public_url,
)
from ui.json_tree import view_json
from ui.sparklines import sparkline

register = template.Library()
register.filter(public_url)
register.filter(sparkline)
register.filter(counted)
register.filter("change", format_change)

_MISSING = mark_safe(f'<span class="muted">{DASH}</span>')
_STATUS_ICONS = {
    "queued": "circle-dashed",
    "running": "loader-circle",
    "retrying": "rotate-cw",
    "sleeping": "moon",
    "waiting": "hourglass",
    "completed": "circle-check",
    "failed": "triangle-alert",
    "cancelled": "ban",
}


@register.filter
def icon(name: str) -> SafeString:
    return _icon(name)


@cache
def _icon(name: str) -> SafeString:
    return mark_safe(lucide(name, size=16, aria_hidden="true", **{"class": "icon"}))


@register.filter
def status_icon(status: str) -> SafeString:
    return format_html('<span class="status-icon {}">{}</span>', status, _icon(_STATUS_ICONS[status]))


@register.filter
def status(value: str) -> SafeString:
    return format_html('<span class="status">{}{}</span>', status_icon(value), value.capitalize())


@register.filter
def duration(milliseconds: float | None) -> str:
    return _MISSING if milliseconds is None else format_duration(milliseconds)


@register.filter
def until(start: datetime | None, end: datetime | None) -> str:
    return duration(milliseconds_between(start, end))


@register.filter
def ago(moment: datetime | None) -> str:
    return _time(moment, format_relative(moment, timezone.now())) if moment else _MISSING


@register.filter
def exactly(moment: datetime | None) -> str:
    return _time(moment, format_exact(timezone.localtime(moment))) if moment else _MISSING


def _time(moment: datetime, text: str) -> SafeString:
    both = dict.fromkeys(format_exact(zoned) for zoned in (timezone.localtime(moment), moment.astimezone(UTC)))
    return format_html('<time datetime="{}" title="{}">{}</time>', moment.isoformat(), "\n".join(both), text)


@register.filter
def short_id(value: str) -> str:
    return value if len(value) <= 16 else f"{value[:6]}…{value[-8:]}"


@register.filter
def percent(share: float | None) -> str:
    return _MISSING if share is None else format_percent(share)


@register.inclusion_tag("components/_json.html")
def json_viewer(text: str, download_url: str) -> dict[str, Any]:
    return {**view_json(text), "download_url": download_url}
