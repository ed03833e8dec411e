"""The pages outside any environment: logging in and out, and choosing a password."""

import logging
from typing import cast

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_http_methods, require_POST

from access.audit import record_for_site
from access.network import client_of
from access.pages.forms import refusals_on, render_page
from access.roles import places_of
from access.rules import needs_login_mode, public, requires_login
from access.users.actions import add_user, lock_users, set_password
from access.users.forms import ChangePasswordForm, FirstUserForm, LoginForm, PasswordForm, check_password
from access.users.links import LINK_HOURS, find_link
from access.users.throttle import remember_browser
from ui.forms import posted

log = logging.getLogger(__name__)


@requires_login
def to_default_environment(request: HttpRequest) -> HttpResponse:
    """Or else to the first that the user may see."""
    names = [place.environment.name for place in places_of(request)]
    if not names:
        return render(request, "access/no_role.html", {"user": request.user}, status=403)
    name = settings.DEFAULT_ENVIRONMENT if settings.DEFAULT_ENVIRONMENT in names else names[0]
    return redirect(f"/env/{name}{request.get_full_path()}")


@public
@needs_login_mode
@require_http_methods(["GET", "POST"])
def log_in(request: HttpRequest) -> HttpResponse:
    form = LoginForm(posted(request))
    if request.method == "GET" and request.user.is_authenticated:
        return _onwards(request)
    if form.is_valid():
        with refusals_on(form):
            if user := check_password(request, **form.cleaned_data):
                return _start_session(request, user)
            log.warning("A login from %s failed.", client_of(request))  # the name might be a misplaced password
            raise ValidationError("The user name or the password is wrong.")
    return render_page(request, "login", form, has_users=User.objects.exists())


@public
@needs_login_mode
@require_POST
def log_out(request: HttpRequest) -> HttpResponse:
    auth.logout(request)
    return redirect("login")


@public
@needs_login_mode
@require_http_methods(["GET", "POST"])
@transaction.atomic
def welcome(request: HttpRequest, secret: str) -> HttpResponse:
    """Only posting uses the link up, so a chat program's preview of it does no harm."""
    if request.method == "POST" and find_link(secret):
        lock_users()
    if (link := find_link(secret)) is None:
        raise Http404(
            f"This link is used, wrong or over {LINK_HOURS} hours old. Log in, or ask a site admin for another."
        )
    user = link.user
    form = (PasswordForm if user else FirstUserForm)(posted(request), user)
    if not form.is_valid():
        return render_page(request, "welcome", form)
    given = form.cleaned_data
    if user:
        set_password(user.username, user, given["password"])
    else:
        user = add_user(given["username"], given["username"], given["password"], is_site_admin=True)
    return _start_session(request, user)


@requires_login
@needs_login_mode
@require_http_methods(["GET", "POST"])
def change_password(request: HttpRequest) -> HttpResponse:
    user = cast(User, request.user)
    form = ChangePasswordForm(posted(request), user)
    if form.is_valid():
        with refusals_on(form):
            if not check_password(request, user.username, form.cleaned_data["current"]):
                raise ValidationError({"current": "This is not your current password."})
            set_password(user.username, user, form.cleaned_data["password"])
            auth.update_session_auth_hash(request, user)
            return render(request, "access/password.html")
    return render_page(request, "password", form)


def _start_session(request: HttpRequest, user: User) -> HttpResponse:
    request.session.clear_expired()
    auth.login(request, user)
    record_for_site(user.username, "log in", f"Log in from {client_of(request)}")
    response = _onwards(request)
    remember_browser(response, user.username)
    return response


def _onwards(request: HttpRequest) -> HttpResponse:
    page = request.GET.get("next", "")
    return redirect(page if page.startswith("/") and url_has_allowed_host_and_scheme(page, None) else "/")
