"""The text of a file, a piece at a time."""

import codecs
import gzip
import json
import zlib
from collections.abc import Iterator
from itertools import chain
from os import SEEK_END
from typing import IO

from sources.problems import Unreadable

_GZIP_START = b"\x1f\x8b"
_PIECE_BYTES = 2**20


class TooLarge(Unreadable):
    pass


def read_text(file: IO[bytes], most_bytes: int) -> Iterator[str]:
    """The file must be seekable. `most_bytes` is counted after decompression."""
    pieces, line = _read_bytes(file, most_bytes), 1
    first = next(pieces, b"")
    try:
        for text in codecs.iterdecode(chain([first], pieces), json.detect_encoding(first)):
            line += text.count("\n")
            yield text
    except UnicodeDecodeError as error:
        line += error.object[: error.start].decode(error.encoding, "replace").count("\n")
        cause = f"This is not {error.encoding.upper()} text. Stepwell reads JSON, which may be gzipped."
        raise Unreadable(cause, f"line {line:,}") from None


def too_large(what: str, limit: int) -> TooLarge:
    size = f"{limit // 2**30} GiB" if limit >= 2**30 else f"{limit / 2**20:g} MiB"
    return TooLarge(f"{what} is larger than the limit of {size}.")


def _read_bytes(file: IO[bytes], most_bytes: int) -> Iterator[bytes]:
    is_gzip, size = file.read(2) == _GZIP_START, 0
    if not is_gzip and file.seek(0, SEEK_END) > most_bytes:
        raise too_large("It", most_bytes)
    file.seek(0)
    stream = gzip.GzipFile(fileobj=file, mode="rb") if is_gzip else file
    try:
        while piece := stream.read(_PIECE_BYTES):
            if (size := size + len(piece)) > most_bytes:
                raise too_large("Decompressed, it", most_bytes)
            yield piece
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise Unreadable(f"The gzip data is damaged: {error}.") from None
