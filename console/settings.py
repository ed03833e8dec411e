"""Django's settings, from the STEPWELL_* variables. The command line passes its options on through those."""

import os
from datetime import timedelta
from ipaddress import ip_network
from pathlib import Path
from urllib.parse import urlsplit

import django_stubs_ext
from psycopg.conninfo import conninfo_to_dict

from console import logs, paths, postgres
from events.limits import MAX_REQUEST_BYTES

django_stubs_ext.monkeypatch()


def _option(name: str, default: str = "") -> str:
    return os.environ.get(f"STEPWELL_{name}") or default


_data_dir = Path(_option("DATA_DIR") or postgres.home() / "dev")

# Anything but `stepwell dev` and `stepwell demo` is closed: it opens nothing without a key.
DEV_MODE = _option("MODE") == "dev"
DEFAULT_ENVIRONMENT = "dev" if DEV_MODE else "production"
BASE_URL = _option("BASE_URL", "http://127.0.0.1:8288")
# The value of INNGEST_DEV that points an app here.
INNGEST_DEV = "1" if BASE_URL == "http://127.0.0.1:8288" else BASE_URL
SDK_URLS = _option("SDK_URL").split()
RETRY_INTERVAL = timedelta(seconds=float(seconds)) if (seconds := _option("RETRY_INTERVAL")) else None
MAX_CALLS = int(_option("MAX_CALLS") or 1_000)
# Where gateway steps may connect besides public addresses. Not even `dev` allows link-local ones unasked.
PRIVATE_NETWORKS = ["127.0.0.0/8", "::1", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"]
_allowed = _option("GATEWAY_ALLOW").split() + (PRIVATE_NETWORKS if DEV_MODE else [])
GATEWAY_ALLOW = [ip_network(block, strict=False) for block in _allowed]
SECRET_KEY = paths.find_secret_key(_data_dir)

DATABASE_URL = _option("DATABASE_URL") or postgres.database_url(_data_dir) or "postgresql:///stepwell"
_connection = conninfo_to_dict(DATABASE_URL)
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": _connection.pop("dbname", "stepwell"),
        "CONN_HEALTH_CHECKS": True,
        "OPTIONS": {
            "connect_timeout": 10,
            # So that a database machine that vanishes is noticed.
            "keepalives_idle": 15,
            "keepalives_interval": 5,
            "keepalives_count": 3,
            **_connection,
            "prepare_threshold": 0,
            "pool": {"min_size": 1, "max_size": 16, "timeout": 5, "reconnect_timeout": 2},
        },
    }
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_ace",
    "django_htmx",
    "ui",
    "access",
    "events",
    "runs",
    "engine",
    "sources.temporal",
    "sources.traces",
    "insights",
    "insights.alerts",
    "insights.metrics",
    "console",
    "console.retention",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "console.web.static_files.StaticFilesMiddleware",
    "console.web.middleware.GuardMiddleware",
    "django.middleware.common.CommonMiddleware",
    "access.rules.ClosedByDefaultMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "ui.time_zones.TimeZoneMiddleware",
]
ROOT_URLCONF = "console.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [paths.TEMPLATES],
        "OPTIONS": {
            "builtins": ["ui.templatetags.stepwell", "django.contrib.humanize.templatetags.humanize"],
            "context_processors": [
                "django.template.context_processors.request",
                "console.web.views.frame",
                "access.frame.reader",
            ],
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [paths.STATIC]
SERVESTATIC_USE_FINDERS = True

_public = urlsplit(BASE_URL)
IS_HTTPS = _public.scheme == "https"
TRUSTED_PROXIES = [ip_network(block, strict=False) for block in _option("TRUSTED_PROXY").split()]
# Apps and probes call by whatever name their network has, and no absolute URL is ever built from the Host header.
# So `console.web.middleware` holds only pages to these names, and `dev` checks every route in `console.asgi`.
ALLOWED_HOSTS = ["*"]
PAGE_HOSTS = ["localhost", _public.hostname or "", *_option("ALLOWED_HOST").lower().split()]
# A proxy that ends TLS asks in plain HTTP, so the browser's origin is not the one that Django would work out.
CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc.lower().removesuffix(':443' if IS_HTTPS else ':80')}"]
if IS_HTTPS:
    _port = "" if _public.port in (None, 443) else f":{_public.port}"
    CSRF_TRUSTED_ORIGINS += [f"https://{host}{_port}" for host in PAGE_HOSTS[2:]]

AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{rule}Validator"}
    for rule in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
# Cookies are shared across ports, and the developer's own app may be a Django one. With the longer prefix, a browser
# takes them only from this very host, over TLS.
COOKIE_PREFIX = "__Host-stepwell" if IS_HTTPS else "stepwell"
SESSION_COOKIE_NAME, CSRF_COOKIE_NAME = f"{COOKIE_PREFIX}_session", f"{COOKIE_PREFIX}_csrf"
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = IS_HTTPS
CSRF_COOKIE_HTTPONLY = True
CSRF_FAILURE_VIEW = "console.web.errors.stale_form"
DATA_UPLOAD_MAX_MEMORY_SIZE = MAX_REQUEST_BYTES

TIME_ZONE = "UTC"
USE_I18N = False

LOGGING = logs.LOGGING

TASK_APP = "console.celery.app"
BROKER_URL = _option("BROKER_URL")

# Where Datadog's metrics go instead of the chosen site. Only whoever runs Stepwell can set it: it is sent the keys.
DATADOG_URL = _option("DATADOG_URL")
