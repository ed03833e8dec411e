"""What a function's source says of it, for the head that all its pages share."""

from django import template

from runs.control import control_for
from runs.models import Function

register = template.Library()


@register.filter
def why_not(function: Function, action: str) -> str | None:
    return control_for(function.app.source).why_not(action, function)


@register.filter
def cautions(function: Function) -> list[str]:
    return control_for(function.app.source).cautions(function)
