"""Clients for a Stepwell that is not in dev mode. Each helper takes pytest-django's `settings` and turns it off."""

import secrets

from django.contrib.auth.models import User
from django.test import Client
from django.urls import URLResolver, get_resolver

from access.keys import add_key, forget_keyring
from access.models import Key, Membership


def logged_in(settings, environment, role, name=None):
    """The user is named for the role, as "viewer", unless a name is given."""
    settings.DEV_MODE = False
    forget_keyring()
    user = User.objects.create(username=name or role.label.lower())
    Membership.objects.create(user=user, environment=environment, role=role)
    return client_of(user)


def site_admin(settings, name="root"):
    settings.DEV_MODE = False
    forget_keyring()
    return client_of(User.objects.create(username=name, is_superuser=True))


def client_of(user):
    client = Client()
    client.force_login(user)
    return client


def with_token(settings, environment, role):
    settings.DEV_MODE = False
    token = secrets.token_hex()
    add_key(environment, Key.Kind.API, token, role=role, name=role.label.lower())
    return Client(headers={"Authorization": f"Bearer {token}"})


def routes(patterns=None, prefix="/"):
    """The whole URL map: each route as it is written, with its view."""
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        route = prefix + str(pattern.pattern)
        if isinstance(pattern, URLResolver):
            yield from routes(pattern.url_patterns, route)
        else:
            yield route, pattern.callback
