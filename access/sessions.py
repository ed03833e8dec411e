"""Sending someone to the login page, and back."""

from urllib.parse import urlsplit

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from ui.responses import json_error


def to_login(request: HttpRequest) -> HttpResponse:
    """A script would follow a redirect and show the login page in a panel, so it is told to leave the page instead."""
    is_script = "HX-Request" in request.headers or request.headers.get("Sec-Fetch-Mode", "navigate") != "navigate"
    page = request.get_full_path() if request.method == "GET" and not is_script else _page_that_asked(request)
    login = reverse("login", query={"next": page} if page != "/" else None)
    if not is_script:
        return redirect(login)
    response = json_error(401, "Your session has ended. Log in again.")
    response["HX-Redirect"] = login
    return response


def _page_that_asked(request: HttpRequest) -> str:
    try:
        page = urlsplit(request.headers.get("HX-Current-URL") or request.headers.get("Referer", ""))
    except ValueError:
        return "/"
    return page._replace(scheme="", netloc="").geturl() or "/"
