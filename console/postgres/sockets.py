"""The directory of the server's unix socket."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from console.postgres.account import Account
from console.postgres.errors import PostgresError

# A socket's path is limited to about 100 bytes, which neither the data directory nor TMPDIR is sure to meet.
PARENT = Path("/tmp")


@contextmanager
def reserve_socket_dir(cluster_name: str, account: Account) -> Iterator[Path]:
    """Name a directory that nobody can predict. Afterwards remove it, with any that a crash left behind."""
    _remove_socket_dirs(cluster_name, account)
    try:
        yield PARENT / f"{cluster_name}-{secrets.token_hex(8)}"
    finally:
        _remove_socket_dirs(cluster_name, account)


def ensure_socket_dir(socket_dir: Path, account: Account) -> None:
    try:
        socket_dir.mkdir(mode=0o700)
    except FileExistsError:
        # By a restart the name is public, and someone else could have taken it after a sweep of /tmp.
        if socket_dir.lstat().st_uid != account.uid:
            raise PostgresError(f"{socket_dir} now belongs to another user. Start Stepwell again.") from None
    else:
        account.take(socket_dir)


def _remove_socket_dirs(cluster_name: str, account: Account) -> None:
    for socket_dir in PARENT.glob(f"{cluster_name}-*"):
        with suppress(OSError):
            if socket_dir.lstat().st_uid == account.uid:
                shutil.rmtree(socket_dir)
