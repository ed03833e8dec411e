"""The PostgreSQL that Stepwell runs in its data directory when it is given no database.

Django's settings import this package, so it imports no Django and loads its heavier libraries only on use.
"""

from console.postgres.directories import home
from console.postgres.errors import DataDirInUse, PostgresError
from console.postgres.server import EmbeddedPostgres, database_url

__all__ = ["DataDirInUse", "EmbeddedPostgres", "PostgresError", "database_url", "home"]
