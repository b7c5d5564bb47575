"""Rows held in memory, for the probes that need more than a pair's own table."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from interplay._arrays import Codes, Floats, Integers
from interplay._engine.counter import Counter
from interplay._errors import InputError
from interplay._scan.tabulator import Tabulator

_MOST_HELD_CELLS = 1 << 28
_MOST_TABLE_CELLS = 1 << 24
_MOST_LEVELS = 1 << 16


class Rows(NamedTuple):
    names: Sequence[str]
    codes: Codes  # (columns, rows)
    labels: Codes
    weights: Floats
    classes: int

    @classmethod
    def of(cls, sample: Tabulator) -> "Rows":
        rows, columns = sample.counter.size, len(sample.names)
        if rows * columns > _MOST_HELD_CELLS:
            raise InputError(
                f"This probe holds the table in memory, and {rows:,} rows of {columns:,} columns pass its "
                f"limit of {_MOST_HELD_CELLS:,} cells. Give a sample of the rows, or ignore some columns."
            )
        response = sample.response
        assert response.classes is not None
        return cls(
            sample.table.schema.names,
            sample.table.codes(),
            response.classes[:],
            np.ones(rows) if response.weights is None else response.weights[:],
            sample.classes,
        )

    def joined(self, columns: Iterable[int]) -> Integers:
        """Number the combinations of levels that occur."""
        cells = np.zeros(len(self.labels), np.int64)
        for column in columns:
            cells = cells * _MOST_LEVELS + self.codes[column]
            if cells.max() >= 1 << 46:  # The next column would overflow.
                cells = renumbered(cells)
        return renumbered(cells)

    def table(self, first: Integers, second: Integers, about: Iterable[int]) -> Floats:
        """Count two derived columns by class. `about` names the columns at fault in a refusal."""
        levels = np.array([first.max() + 1, second.max() + 1], np.int64)
        if levels.max() > _MOST_LEVELS or levels.prod() * self.classes > _MOST_TABLE_CELLS:
            raise InputError(
                f"The columns {[self.names[column] for column in about]} need a table of {levels[0]:,} x "
                f"{levels[1]:,} x {self.classes} cells, which is too large. Use fewer columns or rows, or "
                "lower bins and max_levels."
            )
        batch = np.array([first, second], np.uint16), self.labels, self.weights
        return Counter([batch], levels, self.classes, 1).tables(np.array([[0, 1]])).table(0)


def renumbered(cells: Integers) -> Integers:
    return np.unique(cells, return_inverse=True)[1].astype(np.int64, copy=False)
