"""A table after encoding: all that the later layers know of the user's data."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from interplay._arrays import Codes, Floats, Integers
from interplay._data.coders import Coder


class Notice(NamedTuple):
    """A row of ``result.warnings``."""

    kind: str
    columns: tuple[str, ...]
    message: str


class CodesByRows(Protocol):
    """The codes of all rows of a column, in memory or not."""

    def __getitem__(self, rows: slice, /) -> Codes: ...


class EncodedRows(NamedTuple):
    """A batch of rows. Each has a class and, where there are weights, a weight above zero."""

    codes: Codes  # (columns, rows), C-contiguous
    classes: Codes  # (rows,), always uint16
    weights: Floats | None  # (rows,): frequencies as given, sampling weights scaled to at most 1


class Loci(NamedTuple):
    """Where each SNP of a fileset lies."""

    chromosomes: NDArray[np.object_]
    positions: Integers  # base pairs


@dataclass(frozen=True)
class EncodedTable:
    """The columns that were kept, in the input's order. Every level and every class occurs in some row."""

    names: Sequence[str]
    types: Sequence[str]  # "nominal" or "numeric"
    levels: Integers  # per column, at least 2
    has_missing: Sequence[bool]  # per column; the missing level is then the last
    target: str
    class_labels: Sequence[str]
    weighting: Literal["none", "frequency", "weight"]
    batches: Sequence[EncodedRows]
    skipped: Sequence[tuple[str, str]]  # name, reason
    notices: Sequence[Notice]
    # A coding up to six times finer, nested in a binned column's own: the codes of all rows, and each fine
    # level's coarse level. None for a column that is not binned. It may be computed at each call.
    fine: Callable[[int], tuple[CodesByRows, Integers] | None]
    binned: Collection[int]  # the columns that have a finer coding
    coder: Callable[[int], Coder]  # a column's fitted coder, for new rows
    reading: Callable[[int], str]  # how a column was read, and why
    loci: Loci | None = None

    def labels(self, column: int) -> Sequence[str]:
        return self.coder(column).labels()
