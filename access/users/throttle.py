"""Limits on guessing passwords, shared by every process.

A try is counted before its password is checked, so a burst gets no more guesses than a patient caller. A browser in
which a user has logged in is counted by itself, so nobody else's guesses can lock that user out of it.
"""

import math
import secrets
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import F, Q
from django.db.models.functions import Now
from django.http import HttpRequest, HttpResponse

from access.models import PasswordAttempt
from access.network import client_of
from db.queries import take_turn
from ui.formats import counted

WINDOW = timedelta(minutes=15)
MOST_FOR_BOTH, MOST_FROM_SOURCE, MOST_FOR_USER = 5, 30, 50

_BROWSER_KEPT = timedelta(days=400)  # the longest that browsers allow


class Throttled(Exception):
    def __init__(self, wait: timedelta) -> None:
        self.seconds = math.ceil(wait.total_seconds())
        super().__init__(f"Too many wrong passwords. Try again in {counted(math.ceil(self.seconds / 60), 'minute')}.")


@transaction.atomic
def count_attempt(request: HttpRequest, username: str) -> None:
    """A refused try is not counted, so the wait never grows."""
    take_turn("passwords")
    PasswordAttempt.objects.filter(created_at__lte=Now() - WINDOW).delete()
    source = _source(request, username)
    limits = [(Q(username=username, source=source), MOST_FOR_BOTH), (Q(source=source), MOST_FROM_SOURCE)]
    if not _known_browser(request, username):
        limits.append((Q(username=username), MOST_FOR_USER))
    ages = PasswordAttempt.objects.order_by("-created_at").values_list(Now() - F("created_at"), flat=True)
    if blocking := [age for same, most in limits for age in ages.filter(same)[most - 1 : most]]:
        raise Throttled(WINDOW - min(blocking))
    PasswordAttempt.objects.create(username=username, source=source)


def forgive(request: HttpRequest, username: str) -> None:
    PasswordAttempt.objects.filter(username=username, source=_source(request, username)).delete()


def remember_browser(response: HttpResponse, username: str) -> None:
    options = {"max_age": _BROWSER_KEPT, "secure": settings.IS_HTTPS, "httponly": True, "samesite": "Strict"}
    response.set_signed_cookie(_cookie(), secrets.token_hex(16), salt=username, **options)


def _source(request: HttpRequest, username: str) -> str:
    return _known_browser(request, username) or client_of(request)


def _known_browser(request: HttpRequest, username: str) -> str | None:
    return request.get_signed_cookie(_cookie(), default=None, salt=username)


def _cookie() -> str:
    return f"{settings.COOKIE_PREFIX}_known"
