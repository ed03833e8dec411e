"""Users, for site admins; and the members of one environment, for its own admins."""

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from access.audit import Actor
from access.models import Role
from access.pages.forms import refusals_on, render_page
from access.rules import ScopedRequest, needs_login_mode, requires_role, requires_site_admin
from access.users import actions
from access.users.forms import MemberForm, UserForm
from access.users.links import LINK_HOURS, issue_link
from ui.forms import posted
from ui.lookups import first_or_404


@requires_site_admin
@needs_login_mode
@require_GET
def user_list(request: ScopedRequest) -> HttpResponse:
    return render(request, "access/users.html", {"users": actions.users_with_roles()})


@requires_site_admin
@needs_login_mode
@require_http_methods(["GET", "POST"])
def edit(request: ScopedRequest, user_id: int | None = None) -> HttpResponse:
    subject = None if user_id is None else _get(user_id)
    form, by = UserForm(posted(request), subject), request.actor().name
    if form.is_valid():
        with refusals_on(form), transaction.atomic():
            is_site_admin = form.cleaned_data["is_site_admin"]
            user = subject or actions.add_user(by, form.cleaned_data["username"], None, is_site_admin)
            actions.set_site_admin(by, user, is_site_admin)
            for environment, role in form.roles:
                actions.set_role(Actor(environment, by), user, role)
            return _to_list(request, user) if subject else _render_link(request, user)
    return render_page(request, "user", form, subject=subject)


@requires_site_admin
@needs_login_mode
@require_POST
@transaction.atomic
def reset_password(request: ScopedRequest, user_id: int) -> HttpResponse:
    user = _get(user_id)
    if user == request.user:
        raise ValidationError("Change your own password from the account menu.")
    actions.set_password(request.actor().name, user, None)
    return _render_link(request, user)


@requires_site_admin
@needs_login_mode
@require_POST
def remove(request: ScopedRequest, user_id: int) -> HttpResponse:
    user = _get(user_id)
    response = _to_list(request, user)
    actions.remove_user(request.actor().name, user)
    return response


@requires_role(Role.ADMIN)
@needs_login_mode
@require_http_methods(["GET", "POST"])
def members(request: ScopedRequest) -> HttpResponse:
    form = MemberForm(posted(request), initial={"role": Role.VIEWER})
    if form.is_valid():
        name = form.cleaned_data["username"]
        if user := User.objects.filter(username=name).first():
            actions.set_role(request.actor(), user, form.cleaned_data["role"])
            is_giving_up = user == request.user and not user.is_superuser
            return redirect("/" if is_giving_up else request.path)
        form.add_error("username", f"There is no user named {name}. A site admin adds users.")
    held = request.environment.memberships.filter(user__is_superuser=False).select_related("user")
    site_admins = User.objects.filter(is_superuser=True).order_by("username")
    context = {"members": held.order_by("user__username"), "site_admins": site_admins, "roles": Role.choices}
    return render_page(request, "members", form, **context)


def _get(user_id: int) -> User:
    return first_or_404(User.objects.filter(id=user_id), "There is no such user. They may have been removed.")


def _to_list(request: ScopedRequest, changed: User) -> HttpResponse:
    """Someone who changes their own rights may no longer see it."""
    return redirect("/") if changed == request.user else redirect("users", request.environment.name)


def _render_link(request: ScopedRequest, user: User) -> HttpResponse:
    """Not a redirect, which would have to keep the secret somewhere."""
    return render(request, "access/link.html", {"subject": user, "link": issue_link(user), "hours": LINK_HOURS})
