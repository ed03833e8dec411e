"""The roles, privileges and row security by which PostgreSQL keeps a query to one environment's views.

A superuser's script sets them up. Before each query the catalogues are asked whether they still hold.
"""

import hmac
import logging
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from textwrap import indent
from typing import Any

from django.db import DatabaseError, connection, transaction
from psycopg.sql import SQL, Identifier, Literal

from access.models import Environment
from db.errors import cause_of
from insights.queries import limits
from insights.queries.errors import Off
from insights.queries.sql import sql

logger = logging.getLogger(__name__)

_OWN_ROWS = "environment_id = insights_private.environment_id()"
_POLICIES = {
    "events_event": _OWN_ROWS,
    "runs_app": _OWN_ROWS,
    "runs_function": "app_id IN (SELECT id FROM {schema}.runs_app)",
    "runs_run": _OWN_ROWS,
    "runs_attempt": _OWN_ROWS,
}


@dataclass(frozen=True)
class Installation:
    prefix: str  # of its roles' names
    salt: str
    database: str
    schema: str
    user: str
    is_superuser: bool
    is_embedded: bool

    def role(self, name: str) -> str:
        return self.prefix + name

    def reader(self, environment: Environment) -> str:
        return self.role(f"reader_{environment.id}")

    def password(self, environment: Environment) -> str:
        """Every process works it out alike, and a dump of the database is not enough to."""
        own_password = connection.connection.info.password
        return hmac.new(f"{self.salt}{own_password}".encode(), self.reader(environment).encode(), "sha256").hexdigest()


def load_installation() -> Installation:
    return Installation(*sql.run("describe_installation")[0])


def check(environment: Environment) -> Installation:
    """Raises `Off` unless a query would be confined. Whatever Stepwell has the rights to set up, it sets up."""
    installation = load_installation()
    reader = installation.reader(environment)
    if _find_gaps(installation, reader):
        _confine(installation)
        admit_reader(installation, environment)
        if gaps := _find_gaps(installation, reader):
            raise Off(f"Insights is off, because {gaps[0]}. Take that from the role {reader} to turn it on.")
    return installation


def prepare() -> None:
    """For start-up, when the tables that the script must lock are not yet busy."""
    installation = load_installation()
    if installation.is_superuser:
        try:
            _confine(installation)
        except Off as error:
            logger.warning("%s", error)


def admit_reader(installation: Installation, environment: Environment) -> None:
    """Makes the environment's role, or gives it today's password."""
    reader, password = installation.reader(environment), installation.password(environment)
    verifier = connection.connection.pgconn.encrypt_password(password.encode(), reader.encode(), b"scram-sha-256")
    with transaction.atomic():
        sql.run("lock_set_up")
        sql.run("admit_reader", environment=environment.id, password=verifier.decode())


def admin_sql(installation: Installation) -> str:
    schema = Identifier(installation.schema).as_string()
    policies = ",".join(
        SQL("\n        ({}, {})").format(f"{schema}.{table}", condition.format(schema=schema)).as_string()
        for table, condition in _POLICIES.items()
    )
    return _read("set_up").format(
        **{name: installation.role(name) for name in ("owner", "readers", "others")},
        reader_prefix=installation.role("reader_"),
        database=Literal(installation.database).as_string(),
        user=Identifier(installation.user).as_string(),
        user_name=Literal(installation.user).as_string(),
        policies=policies,
        withheld=indent(_read("list_withheld"), 8 * " ").rstrip(),
        connections=limits.MAX_AT_ONCE,
        milliseconds=round(limits.MAX_SECONDS * 1000),
        kilobytes=limits.MAX_TEMPORARY_FILES_MB * 1024,
    )


def _confine(installation: Installation) -> None:
    readers = installation.role("readers")
    if not (gaps := _find_gaps(installation, readers)):
        return
    script = admin_sql(installation)
    if not installation.is_superuser:
        advice = "Have a superuser of the database run this SQL once to turn it on."
        raise Off(f"Insights is off, because {gaps[0]}. {advice}", script)
    try:
        with transaction.atomic():
            sql.run("lock_set_up")
            if _find_gaps(installation, readers):  # another process may have had its turn first
                _execute(script)
    except DatabaseError as error:
        raise Off(f"Insights is off, because it could not be set up: {cause_of(error)}.", script) from None
    if not installation.is_embedded:
        logger.warning(
            "To confine Insights, the catalogues and some built-in functions of the database %s are no longer PUBLIC. "
            "Existing roles keep them. A role made later needs: GRANT %s TO that_role;",
            installation.database,
            installation.role("others"),
        )


def _find_gaps(installation: Installation, role: str) -> list[str]:
    statement = _read("find_gaps").format(withheld=_read("list_withheld"))
    parameters = {"role": role, "owner": installation.role("owner"), "tables": list(_POLICIES)}
    return [gap for (gap,) in _execute(statement, parameters)]


def _execute(statement: str, parameters: dict[str, Any] | None = None) -> list[tuple[str]]:
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters)
        return cursor.fetchall() if cursor.description else []


@cache
def _read(name: str) -> str:
    return files("insights.queries.sql").joinpath(f"{name}.sql").read_text()
