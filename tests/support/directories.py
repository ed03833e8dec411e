import tempfile
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def scratch_directory():
    """A temporary directory that PostgreSQL's unprivileged user can reach, which root's `tmp_path` is not."""
    with tempfile.TemporaryDirectory(prefix="stepwell-test-", dir="/tmp") as name:
        directory = Path(name).resolve()
        directory.chmod(0o711)
        yield directory
