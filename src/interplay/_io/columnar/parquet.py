"""Read a Parquet file, or a folder of them. A large file, and any folder, is streamed."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from interplay._errors import InputError
from interplay._io.spill import Spill
from interplay._io.streamed import StoredColumn, StreamedTable, Workers, store
from interplay._io.tables import ArrowTable, RawTable
from interplay._progress import listener

MOST_CELLS_HELD = 50_000_000
MOST_BYTES_HELD = 1 << 29  # before compression
_BATCH_CELLS, _MOST_BATCH_ROWS = 1 << 23, 1 << 17
_READ_BYTES = 1 << 16  # Without a buffer, Arrow loads each column of a row group whole.
_GROUP_COLUMNS = 500  # Arrow takes some 10 kB for each column that it reads at once.
_TALL_ROWS = 50_000  # A file with so many is worth opening again for each run of its columns.
_NO_KEY = "__HIVE_DEFAULT_PARTITION__"

# pandas tells Arrow of its own types when it first converts one. Until then, a period is read as a number.
pa.array(pd.Series([], dtype="period[D]"))


def read_parquet(source: Path | bytes, where: str) -> RawTable:
    with _opened(source, where) as file:
        about = file.metadata
        size = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
        if about.num_rows * about.num_columns > MOST_CELLS_HELD or size > MOST_BYTES_HELD:
            return StreamedTable(*store(_reporting(_batches(file), about.num_rows)))
        names = _names(file)
        if len(names) <= _GROUP_COLUMNS or len(set(names)) < len(names):
            return ArrowTable(_without_index(file.read(use_threads=False)))
        columns = []
        for start in range(0, len(names), _GROUP_COLUMNS):
            group = names[start : start + _GROUP_COLUMNS]
            columns += file.read(group, use_threads=False).select(group).columns
        return ArrowTable(pa.table(columns, names))


def read_folder(folder: Path, where: str) -> RawTable:
    """Join the files in the order of their paths. A subfolder such as ``year=2024`` gives a column.

    pyarrow.dataset would join ``zip=007`` with ``zip=7``, and drop a column that the first file lacks.
    """
    paths = sorted(
        path
        for path in folder.rglob("*")
        if not any(part.startswith(("_", ".")) for part in path.relative_to(folder).parts)
        and path.suffix.lower() in (".parquet", ".pq", ".parq")
        and path.is_file()
    )
    if not paths:
        raise InputError(f"Cannot read {where}: it is a folder with no .parquet files. Give a file's path.")
    rows = 0
    keys = {
        path: dict(unquote(part).split("=", 1) for part in path.relative_to(folder).parts[:-1] if "=" in part)
        for path in paths
    }
    names: list[str] = []
    for path in paths:
        with _opened(path, repr(str(path))) as file:
            rows += file.metadata.num_rows
            own = _names(file)
        keys[path] = {key: value for key, value in keys[path].items() if key not in own}
        own += keys[path]
        names = names or own
        if odd := set(names) ^ set(own):
            raise InputError(
                f"Column {min(odd)!r} is in only one of {str(paths[0])!r} and {str(path)!r}. "
                "Give a folder whose files all have the same columns."
            )

    files = _Files({path.absolute(): own for path, own in keys.items()}, list(map(_stamp, paths)))
    if rows >= _TALL_ROWS * len(paths) and len(set(names)) == len(names) <= _GROUP_COLUMNS:
        return TallFolder(files, names, rows)
    return StreamedTable(*store(_reporting(files.parts(names), rows)))


class _Files(NamedTuple):
    keys: dict[Path, dict[str, str]]  # for each file, the columns that its path gives
    stamps: list[tuple[int, int] | None]

    @property
    def are_here(self) -> bool:
        """Whether this machine has the very files that were listed."""
        return list(map(_stamp, self.keys)) == self.stamps

    def parts(self, names: list[str]) -> Iterator[pa.Table]:
        for path, keys in self.keys.items():
            with _opened(path, repr(str(path))) as file:
                own = [name for name in names if name not in keys]
                for part in _batches(file, None if own == _names(file) else own):
                    for key in filter(names.__contains__, keys):
                        cell = pa.scalar(None if keys[key] == _NO_KEY else keys[key], pa.string())
                        part = part.append_column(key, pa.repeat(cell, len(part)).dictionary_encode())
                    yield part if part.column_names == names else part.select(names)


class TallFolder(StreamedTable):
    """Each run of its columns is read when it is first asked for, by whichever thread or machine does so."""

    def __init__(self, files: _Files, names: list[str], rows: int) -> None:
        super().__init__([], rows, names)
        self.stored = _Runs(files, names, self.run_length)
        self.workers: Workers | None = None
        self.files = files

    def __reduce__(self) -> tuple[Any, ...]:
        return TallFolder, (self.files, self.names, self.rows)


class _Runs(Sequence[StoredColumn]):
    def __init__(self, files: _Files, names: list[str], length: int) -> None:
        self._files, self._names, self._length = files, names, length
        self._spill = Spill()
        self._read: dict[int, list[StoredColumn]] = {}
        self._reading: dict[int, threading.Lock] = {}

    def __len__(self) -> int:
        return len(self._names)

    def __getitem__(self, position: Any) -> Any:
        run, place = divmod(range(len(self))[position], self._length)
        with self._reading.setdefault(run, threading.Lock()):
            if run not in self._read:
                names = self._names[run * self._length :][: self._length]
                self._read[run] = store(self._files.parts(names), spill=self._spill)[0]
                if not self._files.are_here:  # Its runs would not be of the same rows.
                    raise InputError(
                        "A file of the folder changed while it was read. Read it once it is whole."
                    )
            return self._read[run][place]


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


@contextmanager
def _opened(source: Path | bytes, where: str) -> Iterator[pq.ParquetFile]:
    try:
        opened = pa.BufferReader(source) if isinstance(source, bytes) else source
        # In nanoseconds, which are the default, Spark's and Hive's times wrap around past the year 2262.
        options = {"pre_buffer": False, "buffer_size": _READ_BYTES, "coerce_int96_timestamp_unit": "us"}
        with pq.ParquetFile(opened, **options) as file:
            yield file
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{where} is not a sound Parquet file ({error}). Copy or save it again.") from None


def _batches(file: pq.ParquetFile, names: list[str] | None = None) -> Iterator[pa.Table]:
    rows = min(_MOST_BATCH_ROWS, max(1, _BATCH_CELLS // max(1, file.metadata.num_columns)))
    for batch in file.iter_batches(rows, columns=names, use_threads=False):
        yield _without_index(pa.table(batch))


def _reporting(parts: Iterator[pa.Table], rows: int) -> Iterator[pa.Table]:
    done = 0
    for part in parts:
        yield part
        done += len(part)
        listener().advance("Reading", done, rows)


def _names(file: pq.ParquetFile) -> list[str]:
    return [name for name in file.schema_arrow.names if not _is_index(name)]


def _without_index(table: pa.Table) -> pa.Table:
    return table.drop_columns(list(filter(_is_index, table.column_names)))


def _is_index(name: str) -> bool:
    """pandas and Dask store a frame's unnamed index as a column, which the frame never had."""
    return name.startswith("__index_level_") or name == "__null_dask_index__"
