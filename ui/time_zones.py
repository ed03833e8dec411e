from contextlib import suppress
from urllib.parse import unquote
from zoneinfo import ZoneInfoNotFoundError

from django.http import HttpRequest
from django.utils import timezone
from django.utils.deprecation import MiddlewareMixin


class TimeZoneMiddleware(MiddlewareMixin):
    """Shows times, and reads the ones typed, in the zone that the browser has chosen."""

    def process_request(self, request: HttpRequest) -> None:
        timezone.deactivate()
        with suppress(KeyError, ValueError, OSError, ZoneInfoNotFoundError):
            timezone.activate(unquote(request.COOKIES["stepwell_zone"]))
