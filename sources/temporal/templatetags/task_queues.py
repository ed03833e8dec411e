from django import template

from sources.temporal.control.queues import warning_of

register = template.Library()
register.filter("warning", warning_of)
