from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django_htmx.http import HttpResponseClientRedirect


def wants_fragment(request: HttpRequest) -> bool:
    """Whether htmx is asking for a part of the page. To restore history it asks for all of it."""
    return "HX-Request" in request.headers and "HX-History-Restore-Request" not in request.headers


def go_to(request: HttpRequest, url: str) -> HttpResponse:
    """The whole page goes there, even when htmx asked for a part of it."""
    return HttpResponseClientRedirect(url) if "HX-Request" in request.headers else redirect(url)
