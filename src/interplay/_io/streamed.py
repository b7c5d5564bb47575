"""A table too large for memory. Its source is read once, and its cells wait in a temporary file by column."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from interplay._arrays import Integers
from interplay._errors import InputError
from interplay._io.cells.evidence import with_usage
from interplay._io.cells.text import guess_type, read_labels
from interplay._io.columns import EXACT_INTEGERS, Column, Dialect, Labels, UnsupportedColumnError
from interplay._io.convert import from_arrow, one_array
from interplay._io.spill import Spill, SpilledList
from interplay._io.tables import RawTable, numbered
from interplay._threads import checkpoint

# Gives `task(shared, job)` for each of some jobs in order, as other machines worked it out.
Workers: TypeAlias = Callable[[Callable[..., Any], bytes, Sequence[Any]], Iterator[Any]]

BATCH_ROWS = 1 << 18
MOST_RUNS = 32  # of columns, each of which is encoded by one thread or worker
_TEXT = pa.large_string()
_ONE_THREAD = pa.ipc.IpcReadOptions(use_threads=False)
_NARROW = [(np.iinfo(kind), pa.from_numpy_dtype(kind)) for kind in (np.int8, np.int16, np.int32, np.int64)]


class StoredColumn:
    """The cells of one column. Those of a text file have its `dialect`, and all others their own types."""

    def __init__(self, name: str, spill: Spill, dialect: Dialect | None = None) -> None:
        self.name = name
        self.dialect = dialect
        self.filled = 0
        self._pieces: SpilledList[pa.Buffer] = SpilledList(spill)
        self._types: set[pa.DataType] = set()
        self._categories = False
        self._unsupported: pa.DataType | None = None

    def append(self, cells: pa.Array | pa.ChunkedArray) -> None:
        try:
            cells = self._simplified(cells)
        except UnsupportedColumnError:
            self._unsupported = cells.type
            return
        if cells.null_count < len(cells):  # An empty piece says nothing of the type.
            self._types.add(cells.type)
            self.filled += len(cells) - cells.null_count
        piece, content = pa.table({"": cells}), pa.BufferOutputStream()
        options = pa.ipc.IpcWriteOptions(
            compression="lz4" if cells.type == _TEXT else None, use_threads=False
        )
        with pa.ipc.new_stream(content, piece.schema, options=options) as stream:
            stream.write(piece)
        self._pieces.append(content.getvalue())

    def _simplified(self, cells: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
        """Give numbers, moments or text, which are all that pieces of one column need to agree on."""
        kind = cells.type
        if pa.types.is_integer(kind):
            low, high = (end or 0 for end in pc.min_max(cells).as_py().values())
            if max(-low, high) >= EXACT_INTEGERS:
                return cells.cast(_TEXT)
            return cells.cast(next(own for span, own in _NARROW if span.min <= low and high <= span.max))
        if pa.types.is_string(kind) or kind == _TEXT:
            return cells.cast(_TEXT)
        if pa.types.is_floating(kind) or (pa.types.is_temporal(kind) and not pa.types.is_interval(kind)):
            return cells
        column = from_arrow(self.name, cells)
        if column.reading.notation.kind == "date" and not isinstance(column, Labels):  # periods
            return pa.array(one_array(cells).to_pandas().dt.start_time)
        if not isinstance(column, Labels):
            return pa.array(column.values, from_pandas=True)
        self._categories |= column.origin == "categories"
        return pa.array(column.levels, _TEXT).take(pa.array(column.index, mask=column.index < 0))

    @property
    def type(self) -> pa.DataType:
        if self._unsupported is not None:
            raise UnsupportedColumnError(self.name, f"values of type {self._unsupported}")
        if _TEXT in self._types or not self._types:
            return _TEXT
        try:
            schemas = [pa.schema([("", kind)]) for kind in self._types]
            return pa.unify_schemas(schemas, promote_options="permissive").types[0]
        except pa.ArrowException:
            kinds = " and ".join(sorted(map(str, self._types)))
            raise InputError(
                f"Column {self.name!r} has the types {kinds} in different parts of the data. Give it one."
            ) from None

    @property
    def is_text(self) -> bool:
        return bool(self.type == _TEXT)

    def batches(self) -> Iterator[pa.Array]:
        """Give `BATCH_ROWS` cells at a time, however the source was divided."""
        common = self.type
        waiting = pa.chunked_array([], common)
        for piece in self._pieces:
            checkpoint()
            cells = one_array(pa.ipc.open_stream(piece, options=_ONE_THREAD).read_all().column(0))
            is_empty = cells.null_count == len(cells)
            cells = pa.nulls(len(cells), common) if is_empty else cells.cast(common, safe=False)
            waiting = pa.chunked_array([*waiting.chunks, cells])
            while len(waiting) >= BATCH_ROWS:
                yield one_array(waiting[:BATCH_ROWS])
                waiting = waiting[BATCH_ROWS:]
        if len(waiting):
            yield one_array(waiting)

    def typed(self, cells: pa.Array, *, keep_spelling: bool = False) -> Column:
        """Type some of the cells as if they were the whole column."""
        if self.dialect is not None:
            return (read_labels if keep_spelling else guess_type)(self.name, cells, self.dialect)
        column = from_arrow(self.name, cells)
        if self._categories and isinstance(column, Labels):
            return replace(column, origin="categories", declared=True)
        return column


class StreamedTable(RawTable):
    def __init__(self, stored: Sequence[StoredColumn], rows: int, names: list[str] | None = None) -> None:
        super().__init__(names or [column.name for column in stored], rows)
        self.stored = stored

    @property
    def run_length(self) -> int:
        return -(-len(self.names) // MOST_RUNS)

    def column(self, position: int, *, keep_spelling: bool = False) -> Column:
        """Load a whole column. `stored` gives it in batches."""
        stored = self.stored[position]
        cells = pa.chunked_array(list(stored.batches()), stored.type)
        return stored.typed(one_array(cells), keep_spelling=keep_spelling)

    def cell_numbers(self, position: int, rows: Integers) -> Integers:
        batches = enumerate(self.stored[position].batches())
        return numbered(
            pa.chunked_array(
                [batch.take(rows[rows // BATCH_ROWS == at] % BATCH_ROWS) for at, batch in batches]
            )
        )


def store(
    parts: Iterable[pa.Table], dialect: Dialect | None = None, spill: Spill | None = None
) -> tuple[list[StoredColumn], int]:
    """Store tables that have the same columns in the same order. Also count their rows."""
    spill, rows = spill or Spill(), 0
    stored: list[StoredColumn] = []
    for part in parts:
        checkpoint()
        if not stored:
            dialect = dialect and with_usage(dialect, part)
            stored = [StoredColumn(name, spill, dialect) for name in part.column_names]
        if part.num_rows:
            for column, cells in zip(stored, part.columns, strict=True):
                column.append(cells)
        rows += part.num_rows
    pa.default_memory_pool().release_unused()
    return stored, rows
