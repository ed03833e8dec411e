"""The roles, privileges and row security by which PostgreSQL keeps a query to one environment's views.

A superuser's script sets them up. Before each query the catalogues are asked whether they still hold.
"""

import hmac
import logging
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from textwrap import indent

from django.db import DatabaseError, connection, transaction
from psycopg.sql import Identifier, quote

from access.models import Environment
from db.errors import cause_of
from db.queries import run_sql
from insights.queries import limits
from insights.queries.errors import Off
from insights.queries.sql import sql

log = logging.getLogger(__name__)

_TABLES = ["events_event", "runs_app", "runs_attempt", "runs_function", "runs_run"]


@dataclass(frozen=True)
class Installation:
    prefix: str  # of its roles' names
    salt: str = field(repr=False)
    database: str
    schema: str
    user: str
    is_superuser: bool
    is_embedded: bool
    client: str | None  # Stepwell's address as the server sees it; None over a Unix socket
    address: str  # how Stepwell itself connects, without its password
    own_password: str = field(repr=False)

    def role(self, name: str) -> str:
        return self.prefix + name

    def reader(self, environment: Environment) -> str:
        return self.role(f"reader_{environment.id}")

    @property
    def login_rule(self) -> str:
        """The line of pg_hba.conf that lets the environments' roles in by the way that Stepwell itself comes."""
        who = f"{Identifier(self.database).as_string()} +{self.role('readers')}"
        return f"host {who} {self.client} scram-sha-256" if self.client else f"local {who} scram-sha-256"

    def password(self, environment: Environment) -> str:
        """Every process works it out alike, and a dump of the database is not enough to."""
        key = f"{self.salt}{self.own_password}".encode()
        return hmac.new(key, self.reader(environment).encode(), "sha256").hexdigest()


def load_installation() -> Installation:
    row = sql.run("describe_installation")[0]
    return Installation(*row, connection.connection.info.dsn, connection.connection.info.password)  # type: ignore[call-arg]


def check(environment: Environment) -> Installation:
    """Raises `Off` unless a query would be confined. Whatever Stepwell has the rights to set up, it sets up."""
    installation = load_installation()
    reader = installation.reader(environment)
    if _find_gaps(installation, reader):
        _confine(installation)
        admit_reader(installation, environment)
        if gaps := _find_gaps(installation, reader):
            raise Off(f"Insights is off, because {gaps[0]}. An administrator must undo that for the role {reader}.")
    return installation


def prepare() -> None:
    """For start-up, when the tables that the script must lock are not yet busy."""
    installation = load_installation()
    if installation.is_superuser:
        try:
            _confine(installation)
        except Off as error:
            log.warning("%s", error)


def inspect() -> Installation:
    """Raises `Off` unless the roles are set up. It changes nothing."""
    installation = load_installation()
    if gaps := _find_gaps(installation, installation.role("readers")):
        advice = "Restart Stepwell" if installation.is_superuser else "Have a superuser run the SQL that its page shows"
        raise Off(f"Insights is off, because {gaps[0]}. {advice}.")
    return installation


def has_reader(installation: Installation, environment: Environment) -> bool:
    """It is made at the environment's first query."""
    return not _find_gaps(installation, installation.reader(environment))


def admit_reader(installation: Installation, environment: Environment) -> None:
    """Makes the environment's role, or gives it today's password."""
    reader, password = installation.reader(environment), installation.password(environment)
    with transaction.atomic():
        verifier = connection.connection.pgconn.encrypt_password(password.encode(), reader.encode(), b"scram-sha-256")
        sql.run("lock_set_up")
        sql.run("admit_reader", environment=environment.id, password=verifier.decode())


def admin_sql(installation: Installation) -> str:
    tables = [Identifier(installation.schema, table).as_string() for table in _TABLES]
    return _read("set_up").format(
        **{name: installation.role(name) for name in ("owner", "readers", "others")},
        reader_prefix=installation.role("reader_"),
        login_rule=" ".join(installation.login_rule.splitlines()),
        database=quote(installation.database),
        user=Identifier(installation.user).as_string(),
        user_name=quote(installation.user),
        tables=f"ARRAY[{', '.join(map(quote, tables))}]",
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
        advice = "Have a superuser run this SQL in Stepwell's database to turn it on."
        raise Off(f"Insights is off, because {gaps[0]}. {advice}", script)
    try:
        with transaction.atomic():
            sql.run("lock_set_up")
            if _find_gaps(installation, readers):  # another process may have had its turn first
                run_sql(script)
    except DatabaseError as error:
        raise Off(f"Insights is off, because it could not be set up: {cause_of(error)}.", script) from None
    if gaps := _find_gaps(installation, readers):
        raise Off(f"Insights is off, because {gaps[0]}. An administrator must undo that.")
    if not installation.is_embedded:
        log.warning(
            "To confine Insights, the catalogues and some built-in functions of the database %s are no longer PUBLIC. "
            "Existing roles keep them. A role made later needs: GRANT %s TO that_role;",
            installation.database,
            installation.role("others"),
        )


def _find_gaps(installation: Installation, role: str) -> list[str]:
    statement = _read("find_gaps").format(withheld=_read("list_withheld"))
    parameters = {"role": role, "prefix": installation.prefix, "tables": _TABLES}
    return [gap for (gap,) in run_sql(statement, parameters)]


@cache
def _read(name: str) -> str:
    return files("insights.queries.sql").joinpath(f"{name}.sql").read_text()
