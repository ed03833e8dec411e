"""Keys and environments. A page that shows a secret is not reached by a redirect, which would have to keep it."""

from django import forms
from django.conf import settings
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from access import issuing
from access.keys import signing_key_of
from access.models import Environment, Key, Role
from access.pages.forms import refusals_on, render_page
from access.rules import ScopedRequest, needs_login_mode, requires_role, requires_site_admin
from ui.forms import posted


class KeyForm(forms.Form):
    name = forms.CharField(max_length=80, help_text="What will use it, so that you know what revoking it would stop.")


class TokenForm(KeyForm):
    role = forms.TypedChoiceField(choices=Role.choices, coerce=int)


class EnvironmentForm(forms.Form):
    name = forms.RegexField(
        r"^[a-z0-9][a-z0-9_-]*\Z",
        strip=True,
        max_length=50,
        error_messages={"invalid": "Use lower-case letters, digits, - and _, as in staging."},
    )


@requires_role(Role.VIEWER)
@require_GET
def first_tab(request: ScopedRequest) -> HttpResponse:
    return redirect("keys" if request.role == Role.ADMIN else "audit", request.environment.name)


@requires_role(Role.ADMIN)
@require_GET
def key_list(request: ScopedRequest) -> HttpResponse:
    keys = request.environment.keys.filter(revoked_at=None).order_by("created_at")
    by_kind = {kind: [key for key in keys if key.kind == kind] for kind in Key.Kind.values}
    return render(request, "access/keys.html", {"keys": by_kind, "signer": signing_key_of(request.environment)})


@requires_role(Role.ADMIN)
@needs_login_mode
@require_http_methods(["GET", "POST"])
def create(request: ScopedRequest, kind: Key.Kind) -> HttpResponse:
    form = (TokenForm if kind == Key.Kind.API else KeyForm)(posted(request))
    if form.is_valid():
        with refusals_on(form):
            is_rotation = kind == Key.Kind.SIGNING and signing_key_of(request.environment) is not None
            secret = issuing.issue_key(request.actor(), kind, **form.cleaned_data)
            context = {"kind": kind, "secret": secret, "is_rotation": is_rotation, **form.cleaned_data}
            return render(request, "access/secret.html", context)
    return render_page(request, "new_key", form, kind=kind)


@requires_role(Role.ADMIN)
@needs_login_mode
@require_POST
def revoke(request: ScopedRequest, key_id: int) -> HttpResponse:
    issuing.revoke_key(request.actor(), key_id)
    return redirect("keys", request.environment.name)


@requires_role(Role.ADMIN)
@needs_login_mode
@require_POST
def sign_with(request: ScopedRequest, key_id: int) -> HttpResponse:
    issuing.sign_with(request.actor(), key_id)
    return redirect("keys", request.environment.name)


@requires_site_admin
@needs_login_mode
@require_http_methods(["GET", "POST"])
def environments(request: ScopedRequest) -> HttpResponse:
    form = EnvironmentForm(posted(request))
    if form.is_valid():
        with refusals_on(form):
            created, keys = issuing.create_environment(request.actor().name, form.cleaned_data["name"])
            variables = {"INNGEST_BASE_URL": settings.BASE_URL, **keys}
            lines = [f"{name}={value}" for name, value in variables.items()]
            return render(request, "access/new_environment.html", {"created": created, "lines": lines})
    listed = Environment.objects.annotate(member_count=Count("memberships")).order_by("name")
    return render_page(request, "environments", form, environments=listed)
