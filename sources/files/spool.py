import pickle
from collections.abc import Iterable, Iterator
from tempfile import SpooledTemporaryFile
from typing import Generic, Self, TypeVar

T = TypeVar("T")

_BYTES_IN_MEMORY = 4 * 2**20


class Spool(Generic[T]):
    """A list that is written once and then read in order. When it grows, it moves to a private temporary file."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self._length = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[T]:
        self._file.seek(0)
        for _ in range(self._length):
            yield pickle.loads(self._file.read(int.from_bytes(self._file.read(8))))

    def append(self, item: T) -> None:
        pickled = pickle.dumps(item)
        self._file.write(len(pickled).to_bytes(8))
        self._file.write(pickled)
        self._length += 1

    def extend(self, items: Iterable[T]) -> None:
        for item in items:
            self.append(item)
