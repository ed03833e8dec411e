from django.db import InterfaceError, OperationalError

# The database is away or chose this transaction as a deadlock's victim: the same work can succeed later.
TRANSIENT_ERRORS = (OperationalError, InterfaceError)


def cause_of(error: Exception) -> str:
    """A database error's first line. The rest may quote the statement and its data."""
    return str(error).partition("\n")[0]
