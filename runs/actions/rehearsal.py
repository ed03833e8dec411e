"""A dry run of an action."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from django.db import transaction


class _Rehearsed(BaseException):
    pass


_is_rehearsal = ContextVar("is_rehearsal", default=False)


@contextmanager
def rehearsal() -> Iterator[None]:
    """An action inside is refused as it would really be, and changes nothing."""
    token = _is_rehearsal.set(True)
    try:
        with suppress(_Rehearsed), transaction.atomic():
            yield
            transaction.set_rollback(True)
    finally:
        _is_rehearsal.reset(token)


def end_rehearsal() -> None:
    """A source calls this before anything that a rollback would not undo."""
    if _is_rehearsal.get():
        raise _Rehearsed
