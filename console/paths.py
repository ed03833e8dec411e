"""Where Stepwell's own files are."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries them inside this package; a checkout has them at its root.
_FILES = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent

TEMPLATES = _FILES / "templates"
STATIC = _FILES / "static"
EXAMPLES = _FILES / "examples"
SECRET_KEY_FILE = "secret-key"  # in the data directory
ADDRESS_FILE = "address"  # in the data directory: where its server last listened


def find_secret_key(data_dir: Path) -> str:
    """STEPWELL_SECRET_KEY, or else the data directory's own, or else nothing."""
    file = data_dir / SECRET_KEY_FILE
    return os.environ.get("STEPWELL_SECRET_KEY") or (file.read_text().strip() if os.access(file, os.R_OK) else "")
