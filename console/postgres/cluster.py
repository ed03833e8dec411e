"""The database files in a data directory, and creating them."""

import secrets
import shutil
import sys
import tempfile
from pathlib import Path

from console.postgres.account import Account
from console.postgres.directories import open_for_passage, sync
from console.postgres.errors import PostgresError
from console.postgres.lifetime import tethered
from console.postgres.log import Log

SUPERUSER = "stepwell"
DRAFT_PREFIX = "postgres.new-"

# Text sorts by its bytes, so no upgrade of the C library can reorder an index, yet lower() and ILIKE know Unicode.
CHARACTER_LOCALE = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"


class Cluster:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.path = root / "cluster"
        self.password_file = root / "password"
        self.pid_file = self.path / "postmaster.pid"

    @property
    def name(self) -> str:
        """Marks this cluster's processes and sockets. It survives a move of the directory, and a copy has its own."""
        status = self.path.stat()
        return f"stepwell-{status.st_dev:x}-{status.st_ino:x}"

    def major(self) -> int | None:
        """The PostgreSQL version that wrote the cluster, or None if there is no cluster yet."""
        if not self.root.exists():
            return None
        version_file = self.path / "PG_VERSION"
        try:
            return int(version_file.read_text())
        except (FileNotFoundError, ValueError) as error:
            raise PostgresError(
                f"{version_file} is missing or damaged. Restore it from a backup or choose another --data-dir."
            ) from error

    def recorded_pid(self) -> int | None:
        words = self._pid_file_words()
        pid = words[0].removeprefix(b"-") if words else b""  # a server in single-user mode negates it
        return int(pid) if pid.isdigit() else None

    def is_ready(self, postmaster_pid: int) -> bool:
        """Whether that postmaster accepts connections. Asking by connecting would fill the log with refusals."""
        return self.recorded_pid() == postmaster_pid and self._pid_file_words()[-1:] == [b"ready"]

    def create(self, bin_dir: Path, account: Account, log: Log) -> None:
        """Build the cluster and its password under another name, so that both appear whole or not at all."""
        # The name is new each time because the initdb of a killed start may still be writing to the last one.
        draft = Cluster(Path(tempfile.mkdtemp(prefix=DRAFT_PREFIX, dir=self.root.parent)))
        try:
            draft._initialise(bin_dir, account, log)
            draft.root.rename(self.root)
            sync(self.root.parent)
        finally:
            for leftover in self.root.parent.glob(f"{DRAFT_PREFIX}*"):
                shutil.rmtree(leftover, ignore_errors=True)

    def hand_to(self, account: Account) -> None:
        """A cluster that root restored from a backup belongs to root, and PostgreSQL would refuse it."""
        if self.path.stat().st_uid == 0:
            open_for_passage(self.root)
            account.take(*self.path.rglob("*"), self.path)  # the top last, so that an interrupted pass is repeated

    def _pid_file_words(self) -> list[bytes]:
        try:
            return self.pid_file.read_bytes().split()
        except (FileNotFoundError, NotADirectoryError):
            return []

    def _initialise(self, bin_dir: Path, account: Account, log: Log) -> None:
        self.path.mkdir(mode=0o700)
        self.password_file.touch(mode=0o600)
        self.password_file.write_text(secrets.token_hex(24))
        account.take(self.path, self.password_file)
        open_for_passage(self.root)
        command = [
            f"{bin_dir}/initdb",
            f"--pgdata={self.path}",
            f"--username={SUPERUSER}",
            f"--pwfile={self.password_file}",
            "--auth=scram-sha-256",
            "--encoding=UTF8",
            "--locale=C",
            f"--lc-ctype={CHARACTER_LOCALE}",
            "--no-instructions",
        ]
        with log.open() as output, tethered(command, account, output, scratch=self.path) as initdb:
            if initdb.wait() != 0:
                raise log.failure("PostgreSQL could not create its database")
        sync(self.password_file, self.root)
