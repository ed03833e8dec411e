"""Who may call the JSON API."""

from django.http import HttpRequest
from ninja.errors import HttpError
from ninja.security import HttpBearer

from access.audit import JSON_API
from access.keys import Grant, keyring
from access.models import Key, Role
from access.rules import admit, bearer_token


class ApiToken(HttpBearer):
    """The token names the environment and carries a role."""

    def __init__(self, role: Role) -> None:
        super().__init__()
        self.role = role

    def __call__(self, request: HttpRequest) -> Grant:
        return self.authenticate(request, bearer_token(request))

    def authenticate(self, request: HttpRequest, token: str) -> Grant:
        grant = keyring().grant(Key.Kind.API, token)
        if grant is None:
            raise HttpError(401, "The API token is missing or wrong. Send it as `Authorization: Bearer <token>`.")
        if grant.role < self.role:
            raise HttpError(403, f"This call needs the {self.role.label.lower()} role.")
        admit(request, grant.environment, grant.role, f"Token {grant.name}" if grant.name else JSON_API)
        return grant


VIEWER = ApiToken(Role.VIEWER)
OPERATOR = ApiToken(Role.OPERATOR)
ADMIN = ApiToken(Role.ADMIN)
