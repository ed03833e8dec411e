"""One-time links, by which people choose their own passwords. Only a link's digest is stored."""

import secrets
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.db.models.functions import Now

from access.keys import digest_of
from access.models import SetupLink

LINK_HOURS = 24


def issue_link(user: User | None, base_url: str = "") -> str:
    """With no user it makes the first. Earlier ones stay good, since several servers may each have printed one."""
    secret = secrets.token_urlsafe(32)
    SetupLink.objects.filter(expires_at__lte=Now()).delete()
    SetupLink.objects.create(
        digest=digest_of("link", secret), user=user, expires_at=Now() + timedelta(hours=LINK_HOURS)
    )
    return f"{base_url or settings.BASE_URL}/welcome/{secret}/"


def find_link(secret: str) -> SetupLink | None:
    link = SetupLink.objects.filter(digest=digest_of("link", secret), expires_at__gt=Now()).first()
    return link if link and (link.user_id or not User.objects.exists()) else None
