"""The Metrics tab of Settings, and `/metrics`."""

from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.gzip import gzip_page
from django.views.decorators.http import require_GET, require_POST, require_safe
from ninja.errors import HttpError

from access.api import VIEWER
from access.models import Role
from access.rules import ScopedRequest, declare, requires_role
from insights.metrics.datadog.actions import remove_export, save_export, send_test
from insights.metrics.datadog.forms import DatadogForm
from insights.metrics.models import DatadogExport
from ui.forms import render_form
from ui.responses import json_error


@require_safe
@gzip_page
def metrics(request: ScopedRequest) -> HttpResponse:
    try:
        grant = VIEWER(request)
    except HttpError as refusal:
        response = json_error(refusal.status_code, refusal.message)
        response["WWW-Authenticate"] = "Bearer"
        return response
    from insights.metrics.prometheus.scrape import Scrape  # the client is loaded only where it is used

    return Scrape(grant.environment).response()


declare(metrics, "API token")


@requires_role(Role.VIEWER)
@require_GET
def settings_page(request: ScopedRequest) -> HttpResponse:
    export = _export_of(request)
    return _render(request, export, DatadogForm(None, export))


@requires_role(Role.ADMIN)
@require_POST
def save(request: ScopedRequest) -> HttpResponse:
    export = _export_of(request)
    form = DatadogForm(request.POST, export)
    if not form.is_valid():
        return _render(request, export, form)
    if export is None or form.has_changed():
        export = save_export(request.actor(), **form.cleaned_data)
    if "test" in request.POST and send_test(export):
        return _to_settings(request, tested="yes")
    return _to_settings(request)


@requires_role(Role.ADMIN)
@require_POST
def remove(request: ScopedRequest) -> HttpResponse:
    remove_export(request.actor())
    return _to_settings(request)


def _export_of(request: ScopedRequest) -> DatadogExport | None:
    return DatadogExport.objects.filter(environment=request.environment).first()


def _render(request: ScopedRequest, export: DatadogExport | None, form: DatadogForm) -> HttpResponse:
    context = {
        "export": export,
        "is_diverted": bool(settings.DATADOG_URL),
        "is_open": settings.DEV_MODE,
        "scrape_config": _scrape_config(request.environment.name),
    }
    return render_form(request, "metrics/settings.html", form, **context)


def _scrape_config(environment: str) -> str:
    address = urlsplit(settings.BASE_URL)
    lines = [f"- job_name: stepwell-{environment}", f"scheme: {address.scheme}"]
    if not settings.DEV_MODE:
        lines.append(f"authorization: {{credentials_file: stepwell-{environment}.token}}")
    return "\n  ".join([*lines, f'static_configs: [{{targets: ["{address.netloc}"]}}]'])


def _to_settings(request: ScopedRequest, **query: str) -> HttpResponse:
    return redirect(reverse("metrics-settings", args=[request.environment.name], query=query))
