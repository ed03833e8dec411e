from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

from runs.errors.standing import standing_of
from runs.ledger import Recovery
from ui.templatetags.stepwell import icon

register = template.Library()
register.filter("standing", standing_of)

_ICONS = {
    Recovery.RECOVERED: "circle-check",
    Recovery.REPLAYING: "rotate-ccw",
    Recovery.DISMISSED: "circle-minus",
    Recovery.FAILED_AGAIN: "circle-x",
    Recovery.NOT_REPLAYED: "circle-dashed",
}


@register.filter
def recovery(state: str) -> SafeString:
    known = Recovery(state)
    markup = '<span class="recovery {0}" title="{1}">{2}{1}</span>'
    return format_html(markup, known.value, known.label, icon(_ICONS[known]))
