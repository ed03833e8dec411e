"""What servers leave in their database for later starts to check: their mode, and a fingerprint of the secret key."""

import hmac
from dataclasses import dataclass
from typing import Any, Self

import psycopg

DEV, PRODUCTION = "dev", "production"


@dataclass(frozen=True)
class Stamp:
    """Both are None until a server has started."""

    mode: str | None = None
    key_fingerprint: str | None = None

    @classmethod
    def of(cls, mode: str, secret_key: str) -> Self:
        return cls(mode, _fingerprint(secret_key))

    @classmethod
    def read(cls, database: psycopg.Connection[Any]) -> Self:
        if database.execute("SELECT to_regclass('console_stamp')").fetchone() == (None,):
            return cls()
        return cls(*database.execute("SELECT mode, key_fingerprint FROM console_stamp").fetchone() or ())

    def write(self, database: psycopg.Connection[Any]) -> None:
        database.execute("UPDATE console_stamp SET mode = %s, key_fingerprint = %s", [self.mode, self.key_fingerprint])

    @property
    def is_production(self) -> bool:
        return self.mode == PRODUCTION

    def mode_problem(self, mode: str) -> str | None:
        if mode == PRODUCTION or not self.is_production:
            return None
        return (
            "`stepwell start` has used this database, so it is closed to `dev`, `demo` and `seed`. "
            "Give another --data-dir or --database-url."
        )

    def server_problem(self, mode: str, secret_key: str) -> str | None:
        """A database of `dev` takes any key. Each secret that it cannot read then asks to be entered again."""
        return (self.mode_problem(mode) or self.key_problem(secret_key)) if self.is_production else None

    def key_problem(self, secret_key: str) -> str | None:
        if self.key_fingerprint in (None, _fingerprint(secret_key)):
            return None
        cause = "This is not the database's secret key" if secret_key else "The database's secret key is missing"
        return (
            f"{cause}. Set STEPWELL_SECRET_KEY to the key that its servers have used, or put back the file secret-key "
            "in the data directory; a backup holds a copy. If it is lost, run `stepwell forget-secret-key`."
        )


def _fingerprint(secret_key: str) -> str:
    return hmac.new(secret_key.encode(errors="surrogateescape"), b"fingerprint", "sha256").hexdigest()
