"""The operating-system user that PostgreSQL runs as."""

import os
import pwd
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from console.postgres.errors import PostgresError

UNPRIVILEGED_USERS = ("stepwell", "postgres", "nobody")


def is_root() -> bool:
    return os.geteuid() == 0


@dataclass(frozen=True)
class Account:
    uid: int
    gid: int

    @classmethod
    def choose(cls, cluster_dir: Path | None = None) -> Self:
        """The current user, except for root, which PostgreSQL refuses. A cluster keeps the owner that it has."""
        if not is_root():
            return cls(os.geteuid(), os.getegid())
        if cluster_dir and cluster_dir.exists() and (status := cluster_dir.stat()).st_uid != 0:
            return cls(status.st_uid, status.st_gid)
        for name in UNPRIVILEGED_USERS:
            with suppress(KeyError):
                user = pwd.getpwnam(name)
                return cls(user.pw_uid, user.pw_gid)
        raise PostgresError('PostgreSQL cannot run as root. Create a user named "stepwell" for it.')

    @property
    def name(self) -> str:
        try:
            return pwd.getpwuid(self.uid).pw_name
        except KeyError:
            return str(self.uid)

    @property
    def process_options(self) -> dict[str, Any]:
        """Arguments for `subprocess` that run a program as this user, deaf to the caller's LANG and PG* variables."""
        inherited = {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
        options = {"cwd": "/", "env": {"PATH": os.defpath, "LC_ALL": "C", **inherited}}
        return options | {"user": self.uid, "group": self.gid, "extra_groups": []} if is_root() else options

    def can_enter(self, directory: Path) -> bool:
        # Only trying it accounts for access control lists as well as mode bits.
        probe = ["/bin/sh", "-c", 'cd "$1"', "sh", str(directory)]
        return subprocess.run(probe, capture_output=True, **self.process_options).returncode == 0

    def take(self, *paths: Path) -> None:
        if is_root():
            for path in paths:
                os.lchown(path, self.uid, self.gid)
