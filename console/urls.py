from django.urls import include, path, re_path

from access.pages import account
from access.rules import declare
from console.api import api
from console.web import audit_log, errors, views

_api_urls = api.urls
for _pattern in _api_urls[0]:
    # Each operation checks its own token; the OpenAPI document is the same for everyone.
    declare(_pattern.callback, "API token")  # type: ignore[arg-type]

urlpatterns = [
    path("health", views.health),
    path("login/", account.log_in, name="login"),
    path("logout/", account.log_out, name="logout"),
    path("password/", account.change_password, name="password"),
    path("welcome/<secret>/", account.welcome, name="welcome"),
    path("", include("engine.rest.urls")),
    path("", include("insights.metrics.urls")),
    path("api/", views.api_root),
    path("api/", _api_urls),
    path("env/<slug:environment>/", include("insights.urls")),
    path("env/<slug:environment>/", include("insights.alerts.urls")),
    path("env/<slug:environment>/", include("insights.diagnoses.urls")),
    path("env/<slug:environment>/", include("engine.why.urls")),
    path("env/<slug:environment>/settings/", include("access.pages.urls")),
    path("env/<slug:environment>/settings/audit/", audit_log.audit_page, name="audit"),
    path("env/<slug:environment>/settings/", include("console.retention.urls")),
    path("env/<slug:environment>/insights/", include("insights.workbench.urls")),
    path("env/<slug:environment>/", include("sources.files.urls")),
    path("env/<slug:environment>/", include("sources.temporal.urls")),
    path("env/<slug:environment>/", include("sources.temporal.pages.urls")),
    path("env/<slug:environment>/events/webhooks/", include("events.webhooks.urls")),
    path("env/<slug:environment>/apps/", include("engine.syncing.urls")),
    path("env/<slug:environment>/search/", include("console.search.urls")),
    path("env/<slug:environment>/bulk/", include("runs.bulk.urls")),
    path("env/<slug:environment>/", include("runs.errors.urls")),
    path("env/<slug:environment>/", include("runs.urls")),
    re_path(
        r"^(?:$|(?:functions|runs|errors|events|search|insights|alerts|bulk|apps|settings)/)",
        account.to_default_environment,
    ),
]

handler400 = errors.bad_request
handler403 = errors.forbidden
handler404 = errors.not_found
handler500 = errors.server_error
