"""One request to Datadog, through its own client."""

from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

from cryptography.fernet import InvalidToken
from datadog_api_client import ApiClient, Configuration
from datadog_api_client.exceptions import ApiException, OpenApiException
from datadog_api_client.v2.api.metrics_api import MetricsApi
from datadog_api_client.v2.model.metric_content_encoding import MetricContentEncoding
from django.conf import settings
from urllib3 import make_headers
from urllib3.exceptions import HTTPError

from access.secrets import decrypt
from insights.metrics.datadog.points import Series
from insights.metrics.models import DatadogExport

_TIMEOUT_SECONDS = 10
_LONGEST_ERROR = 400


class NotSent(Exception):
    """Its text is fit to show and to store, and never has the key in it."""


def submit(export: DatadogExport, series: Iterable[Series]) -> str:
    """Returns what Datadog had against a request that it accepted, if anything. Sending that again would not help."""
    url = (settings.DATADOG_URL or f"https://api.{export.site}").rstrip("/")
    host = urlsplit(url).hostname
    try:
        key = decrypt(export.encrypted_key)
    except InvalidToken:
        raise NotSent("The API key was stored under another STEPWELL_SECRET_KEY. Enter it again.") from None
    try:
        with ApiClient(_configuration(url, key)) as client:
            api: Any = MetricsApi(client)  # type: ignore[no-untyped-call]
            answer = api.submit_metrics({"series": list(series)}, content_encoding=MetricContentEncoding.GZIP)
        errors = answer.get("errors")
        return _fit_to_show(f"{host} did not take every point: {_in_words(errors)}", key) if errors else ""
    except ApiException as error:
        if error.status in (401, 403):
            problem = f"{host} refused the API key ({error.status}). Check the key, and that it is for this site."
        elif error.status:
            said = error.body.get("errors") if isinstance(error.body, dict) else None
            problem = f"{host} answered {error.status}: {_in_words(said or error.reason)}"
        else:
            problem = f"Cannot reach {host}: {error.reason}"
    except HTTPError as error:
        problem = f"Cannot reach {host}: {error.__cause__ or error}"
    except (OpenApiException, ValueError):
        problem = f"{host} answered, but not as Datadog does."
    raise NotSent(_fit_to_show(problem, key))


def _configuration(url: str, key: str) -> Configuration:
    configuration = Configuration(  # type: ignore[no-untyped-call]
        host=url,
        api_key={"apiKeyAuth": key},
        request_timeout=_TIMEOUT_SECONDS,
        retry_policy=False,  # which also keeps the key from following a redirect
        check_input_type=False,  # its models cost several times as much as all the rest
    )
    target = urlsplit(url)
    if (proxy := getproxies().get(target.scheme)) and not proxy_bypass(target.netloc):
        login, _, address = proxy.split("://")[-1].rpartition("@")
        configuration.proxy = f"{'https' if proxy.startswith('https:') else 'http'}://{address}"
        configuration.proxy_headers = make_headers(proxy_basic_auth=unquote(login) or None)
    return configuration


def _fit_to_show(problem: str, key: str) -> str:
    return "".join(one if one.isprintable() else " " for one in problem.replace(key, "[key]")[:_LONGEST_ERROR])


def _in_words(errors: object) -> str:
    return "; ".join(map(str, errors)) if isinstance(errors, list) else str(errors)
