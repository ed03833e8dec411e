"""Stepwell's settings in dev mode. `conftest.py` points them at a PostgreSQL that it starts."""

import os
from unittest import mock

from console.collector import calm_collector
from tests.support.server import environment_without_settings

calm_collector()

_OPTIONS = {
    "STEPWELL_BROKER_URL": "memory://",
    "STEPWELL_MODE": "dev",
    "STEPWELL_SECRET_KEY": "for-tests",
    "STEPWELL_DATABASE_URL": "postgresql:///stepwell",
}

with mock.patch.dict(os.environ, environment_without_settings() | _OPTIONS, clear=True):
    from console.settings import *  # noqa: F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]  # the real one is slow on purpose
PAGE_HOSTS = ["testserver"]
