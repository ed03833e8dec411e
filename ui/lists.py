"""The shape that every list page shares: a filter bar above results that htmx replaces."""

from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.cache import patch_vary_headers
from django.views.decorators.gzip import gzip_page

from ui.filters import PRESETS, InvalidFilter, RangeFilterSet
from ui.fragments import wants_fragment

DEFAULT_LAST = "24h"


def rows_on_screen(request: HttpRequest) -> set[str]:
    """The ids of the `data-open` rows that a live update is asked to refresh, even if its page has left them behind."""
    return set(request.headers.get("X-Open-Rows", "").split())


@gzip_page
def render_list(
    request: HttpRequest, folder: str, filters: RangeFilterSet, load: Callable[[], dict[str, Any]], **context: Any
) -> HttpResponse:
    try:
        context |= load()
    except InvalidFilter as error:
        context["problems"] = [(name, message, filters.query_without(name)) for name, message in error.problems]
    context = {
        "filters": filters,
        "presets": PRESETS,
        "poll_seconds": 2,
        "rows_template": f"{folder}/_table.html",
        **context,
    }
    template = "components/_results.html" if wants_fragment(request) else f"{folder}/list.html"
    response = render(request, template, context, status=400 if "problems" in context else 200)
    patch_vary_headers(response, ["HX-Request"])
    return response
