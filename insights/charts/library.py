"""Serves plotly.js. Being nearly 5 MB, it is compressed, and browsers keep it until its version changes."""

from importlib.metadata import distribution
from pathlib import Path

from django.http import HttpResponse
from django.views.decorators.cache import cache_control
from django.views.decorators.gzip import gzip_page
from django.views.decorators.http import require_GET

from access.models import Role
from access.rules import ScopedRequest, requires_role

_PLOTLY = distribution("plotly")
PATH = f"plotly-{_PLOTLY.version}.js"


@requires_role(Role.VIEWER)
@require_GET
@gzip_page
@cache_control(private=True, immutable=True, max_age=365 * 86_400)
def script(request: ScopedRequest) -> HttpResponse:
    source = Path(str(_PLOTLY.locate_file("plotly/package_data/plotly.min.js"))).read_bytes()
    return HttpResponse(source, content_type="text/javascript; charset=utf-8")
