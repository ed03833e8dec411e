"""Encrypts what must be stored and read back, with STEPWELL_SECRET_KEY."""

import base64
import hashlib

from cryptography.fernet import Fernet
from django.conf import settings


def encrypt(secret: str) -> str:
    return _cipher().encrypt(secret.encode()).decode()


def decrypt(encrypted: str) -> str:
    return _cipher().decrypt(encrypted).decode()


def _cipher() -> Fernet:
    return Fernet(base64.urlsafe_b64encode(hashlib.sha256(f"keys:{settings.SECRET_KEY}".encode()).digest()))
