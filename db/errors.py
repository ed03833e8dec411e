from django.db import InterfaceError, InternalError, OperationalError

# The database is away or full, or chose this transaction as a deadlock's victim: the same work can succeed later.
# The driver counts a database that has turned read-only, and a transaction ended for idling, as internal errors.
TRANSIENT_ERRORS = (OperationalError, InterfaceError, InternalError)
# How long a request waits for its turn at the database before it is refused.
PATIENCE_SECONDS = 10


def cause_of(error: Exception) -> str:
    """A database error's first line. The rest may quote the statement and its data."""
    return str(error).partition("\n")[0]


class Overloaded(Exception):
    """There is no room for this work, and none of it has been done."""

    status = 503

    def __init__(self) -> None:
        super().__init__("Stepwell has more requests than it can take just now. Send this one again in a moment.")
