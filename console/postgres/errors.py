from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class PostgresError(Exception):
    """An expected failure. Its message tells the user the cause and what to do."""


class DataDirInUse(PostgresError):
    """Another Stepwell holds the data directory."""


@contextmanager
def explain_os_errors(path: Path, advice: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PostgresError(f"Cannot use {error.filename or path}: {error.strerror or error}. {advice}") from error
