"""Serves plotly.js. Being nearly 5 MB, it is compressed, and browsers keep it until its version changes."""

from importlib.metadata import distribution
from pathlib import Path

from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import cache_control
from django.views.decorators.gzip import gzip_page
from django.views.decorators.http import require_GET

from access.rules import public

_PLOTLY = distribution("plotly")
PATH = f"assets/plotly-{_PLOTLY.version}.js"


@public
@require_GET
@gzip_page
@cache_control(public=True, immutable=True, max_age=365 * 86_400)
def script(request: HttpRequest) -> HttpResponse:
    source = Path(str(_PLOTLY.locate_file("plotly/package_data/plotly.min.js"))).read_bytes()
    return HttpResponse(source, content_type="text/javascript; charset=utf-8")
