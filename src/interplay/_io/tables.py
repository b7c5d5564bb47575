"""Tables in memory, and the limits on their size. Each types a column only when it is asked for."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from interplay._arrays import Integers
from interplay._errors import InputError
from interplay._io.cells.text import guess_type, read_labels
from interplay._io.columns import NO_DIALECT, Column, Dialect, Labels, Numbers
from interplay._io.convert import from_arrow, from_numpy, from_pandas, one_array
from interplay._io.header import fold

MOST_COLUMNS = 1_000_000
LONGEST_CELL = 1_000_000  # characters; a spreadsheet's cell holds 32,767
_NAMES_SHOWN = 8


def check_width(columns: int, where: str) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(
            f"{where} has more than {MOST_COLUMNS:,} columns, which is the limit. "
            "Give fewer, with one row for each case."
        )


def check_cell_lengths(name: str, cells: pa.ChunkedArray, where: str, rows_before: int = 0) -> None:
    # Sizes in bytes cost next to nothing, and are never less than sizes in characters.
    if cells.nbytes <= LONGEST_CELL or (pc.max(pc.binary_length(cells)).as_py() or 0) <= LONGEST_CELL:
        return
    row = pc.index(pc.greater(pc.utf8_length(cells), LONGEST_CELL), True).as_py()
    if row >= 0:
        raise overlong_cell(f"Row {rows_before + row + 1:,} of column {name!r} in {where}")


def overlong_cell(place: str) -> InputError:
    return InputError(
        f"{place} has a cell of more than {LONGEST_CELL:,} characters, which is the limit. "
        "Shorten it, or close a quote that was left open."
    )


def default_names(count: int) -> list[str]:
    return [f"x{position}" for position in range(count)]


class RawTable(ABC):
    def __init__(self, names: Iterable[object], rows: int) -> None:
        self.names = list(map(str, names))
        check_width(len(self.names), "The table")
        self.rows = rows
        self.notes: list[str] = []  # choices made in reading a file, which the user should hear
        self.unused: dict[int, str] = {}  # the columns that a file says to leave out, and why
        self.weights: set[int] = set()  # the columns that a file marks as its rows' weights
        self.positions = dict(zip(self.names, range(len(self.names)), strict=True))
        if len(self.positions) < len(self.names):
            name, times = Counter(self.names).most_common(1)[0]
            raise InputError(
                f"{times} columns are named {name!r}. Give each its own name, or, for a file "
                "whose first row is data, pass header=False to read_table.",
                option="header",
            )

    @abstractmethod
    def column(self, position: int, *, keep_spelling: bool = False) -> Column:
        """Type a column. With `keep_spelling`, text stays text even if it reads as numbers."""

    def cell_numbers(self, position: int, rows: Integers) -> Integers:
        """Number the cells of some rows, which ascend, so that equal cells are equal. A missing one is -1."""
        return numbered(self.column(position).take(rows))

    def integer_block(self, positions: Integers) -> tuple[Integers, NDArray[Any]] | None:
        """Find gapless integer columns of one type: their positions, and their (rows, columns) matrix.

        Those at `positions` are wanted, but the answer may have more or fewer.
        """
        return None

    def find(self, name: object, role: str) -> int:
        """Give the position of the column that the option `role` names, in any letter case."""
        name = str(name)
        if name in self.positions:
            return self.positions[name]
        alike = self._by_folded_name.get(fold(name), [])
        if len(alike) == 1:
            return self.positions[alike[0]]
        if not alike and (close := get_close_matches(fold(name), self._by_folded_name, n=1)):
            alike = self._by_folded_name[close[0]]
        option = None
        if alike:
            remedy = f"Did you mean {' or '.join(map(repr, alike[:_NAMES_SHOWN]))}?"
        else:
            unshown = len(self.names) - _NAMES_SHOWN
            shown = ", ".join(repr(known[:40]) for known in self.names[:_NAMES_SHOWN])
            remedy = f"Choose among {shown}" + (f" and {unshown:,} more." if unshown > 0 else ".")
            if any(known.isdecimal() for known in self.names[:_NAMES_SHOWN]):
                remedy += " If a file's first row is data, pass header=False to read_table."
                option = "header"
        raise InputError(f"There is no column {name!r}, given for {role}. {remedy}", option=option)

    @cached_property
    def _by_folded_name(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.names:
            names.setdefault(fold(name), []).append(name)
        return names


class ArrayTable(RawTable):
    def __init__(self, array: NDArray[Any]) -> None:
        super().__init__(default_names(array.shape[1]), len(array))
        self._array = array

    def column(self, position: int, *, keep_spelling: bool = False) -> Column:
        return from_numpy(self.names[position], self._array[:, position])

    def integer_block(self, positions: Integers) -> tuple[Integers, NDArray[Any]] | None:
        if not _is_integer(self._array.dtype) or isinstance(self._array, np.ma.MaskedArray):
            return None
        if 2 * len(positions) > len(self.names):  # Reading a few columns too many beats copying the rest.
            return np.arange(len(self.names)), self._array
        return positions, self._array[:, _as_slice(positions)]


class PandasTable(RawTable):
    def __init__(self, frame: pd.DataFrame) -> None:
        super().__init__(frame.columns.tolist(), len(frame))
        self._frame, self.index = frame, frame.index

    def column(self, position: int, *, keep_spelling: bool = False) -> Column:
        return from_pandas(self.names[position], self._frame.iloc[:, position])

    def integer_block(self, positions: Integers) -> tuple[Integers, NDArray[Any]] | None:
        places, dtypes = pd.factorize(self._frame.dtypes.to_numpy()[positions])
        votes = np.bincount(places) * [_is_integer(dtype) for dtype in dtypes]
        if not votes.any():
            return None
        chosen = positions[places == votes.argmax()]
        return chosen, self._frame.iloc[:, _as_slice(chosen)].to_numpy()


class ArrowTable(RawTable):
    def __init__(self, table: pa.Table) -> None:
        super().__init__(table.column_names, table.num_rows)
        self._table = table

    def column(self, position: int, *, keep_spelling: bool = False) -> Column:
        return from_arrow(self.names[position], self._table.column(position))

    def integer_block(self, positions: Integers) -> tuple[Integers, NDArray[Any]] | None:
        by_type: dict[pa.DataType, list[int]] = {}
        for position in positions.tolist():
            cells = self._table.column(position)
            if pa.types.is_integer(cells.type) and not cells.null_count:
                by_type.setdefault(cells.type, []).append(position)
        if not by_type:
            return None
        chosen = max(by_type.values(), key=len)
        return np.array(chosen), np.array([self._table.column(position).to_numpy() for position in chosen]).T


class TextTable(RawTable):
    """A file's cells: text, except where its format declares a type."""

    def __init__(self, table: pa.Table, dialect: Dialect = NO_DIALECT) -> None:
        super().__init__(table.column_names, table.num_rows)
        self._table = table
        self._dialect = dialect

    def column(self, position: int, *, keep_spelling: bool = False) -> Column:
        name, cells = self.names[position], self._table.column(position)
        if not pa.types.is_string(cells.type):
            return from_arrow(name, cells)
        text = one_array(cells.cast(pa.large_string()))
        return (read_labels if keep_spelling else guess_type)(name, text, self._dialect)

    def cell_numbers(self, position: int, rows: Integers) -> Integers:
        return numbered(self._table.column(position).take(rows))  # Typing them again would take far longer.


def numbered(cells: Column | pa.ChunkedArray) -> Integers:
    if isinstance(cells, Labels):
        return cells.index.astype(np.int64)
    if isinstance(cells, Numbers):
        return np.asarray(pd.factorize(cells.values)[0])
    return np.asarray(pc.index_in(cells, value_set=cells.unique().drop_null()).fill_null(-1), np.int64)


def _is_integer(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "iu" and dtype.isnative


def _as_slice(positions: Integers) -> slice | Integers:
    """A slice takes a view, where a list of positions takes a copy."""
    first, last = int(positions[0]), int(positions[-1])
    return slice(first, last + 1) if last - first + 1 == len(positions) else positions


class TypedTable(RawTable):
    """Columns whose types are settled, so that every model and every fold reads them alike."""

    def __init__(self, columns: Sequence[Column], rows: int) -> None:
        super().__init__([column.name for column in columns], rows)
        self._columns = columns

    def column(self, position: int, *, keep_spelling: bool = False) -> Column:
        return self._columns[position]

    def take(self, rows: Integers) -> "TypedTable":
        return TypedTable([column.take(rows) for column in self._columns], len(rows))
