"""Temporary files for what does not fit in memory. They use plain reads: mapped pages count as resident."""

import pickle
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from interplay._errors import InputError

Item = TypeVar("Item")


class Spill:
    """A nameless file that goes when this object does. A pickled copy carries its bytes."""

    def __init__(self, content: bytes = b"") -> None:
        self.size = 0
        self._lock = threading.Lock()
        try:
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        except OSError as error:
            raise _no_room(error) from None
        weakref.finalize(self, self._file.close)
        self.append(content)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.read(0, self.size).tobytes(),)

    def append(self, content: bytes | memoryview) -> int:
        """Give the offset at which `content` starts."""
        left = memoryview(content)
        with self._lock:
            start = self._file.seek(self.size)
            try:
                while left:
                    left = left[self._file.write(left) :]
            except OSError as error:
                raise _no_room(error) from None
            self.size += len(content)
        return start

    def read(self, start: int, size: int) -> NDArray[np.uint8]:
        content = np.empty(size, np.uint8)
        left = content.data
        with self._lock:
            self._file.seek(start)
            while left:
                if not (count := self._file.readinto(left)):
                    raise EOFError("A temporary file was cut short.")
                left = left[count:]
        return content


class SpilledList(Generic[Item]):
    def __init__(self, spill: Spill, items: Iterable[Item] = ()) -> None:
        self._spill = spill
        self._places: list[tuple[int, int]] = []
        for item in items:
            self.append(item)

    def append(self, item: Item) -> None:
        content = pickle.dumps(item, protocol=5)
        self._places.append((self._spill.append(content), len(content)))

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: int) -> Item:
        item: Item = pickle.loads(self._spill.read(*self._places[index]).data)
        return item

    def __iter__(self) -> Iterator[Item]:
        return map(self.__getitem__, range(len(self)))


class SpilledArray:
    """A vector, or a matrix of some `width`, read by slices of rows. It writes to `spill` in one stretch."""

    def __init__(
        self, spill: Spill, parts: Iterable[NDArray[Any]], dtype: DTypeLike, width: int | None = None
    ) -> None:
        self._spill, self._start = spill, spill.size
        self.dtype = np.dtype(dtype)
        for part in parts:
            spill.append(np.ascontiguousarray(part, dtype).ravel().view(np.uint8).data)
        self._shape = (-1,) if width is None else (-1, width)
        self._row_bytes = self.dtype.itemsize * (width or 1)
        self._length = (spill.size - self._start) // self._row_bytes

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, rows: slice) -> NDArray[Any]:
        start, stop, _ = rows.indices(self._length)
        content = self._spill.read(self._start + start * self._row_bytes, (stop - start) * self._row_bytes)
        return content.view(self.dtype).reshape(self._shape)


def _no_room(error: OSError) -> InputError:
    return InputError(
        f"A table this large needs temporary files, but writing one failed: {error.strerror}. "
        "Set TMPDIR to a folder on a disk with room."
    )
