"""Many count tables of different shapes, held in one array so that a kernel can take them all."""

from typing import NamedTuple

import numpy as np

from interplay._arrays import Flags, Floats, Integers
from interplay._jit import tight_kernel


class Tables(NamedTuple):
    cells: Floats  # every table in turn, each in C order
    starts: Integers  # (tables + 1,)
    shapes: Integers  # (tables, axes): the levels of each column, then the classes

    @classmethod
    def zeros(cls, shapes: Integers) -> "Tables":
        starts = np.zeros(len(shapes) + 1, np.int64)
        np.cumsum(shapes.prod(axis=1), out=starts[1:])
        return cls(np.zeros(starts[-1]), starts, np.ascontiguousarray(shapes, np.int64))

    @classmethod
    def of(cls, *tables: Floats) -> "Tables":
        packed = cls.zeros(np.array([table.shape for table in tables], np.int64))
        return packed._replace(cells=np.concatenate([table.ravel() for table in tables], dtype=np.float64))

    def table(self, index: int) -> Floats:
        return self.cells[self.starts[index] : self.starts[index + 1]].reshape(self.shapes[index])

    def empty_last_levels(self, emptied: Flags) -> None:
        """Zero, in place, the last level of each column that `emptied` (tables, columns) marks."""
        if emptied.any():
            _empty_last_levels(self.cells, self.starts, self.shapes, emptied)


@tight_kernel
def _empty_last_levels(cells: Floats, starts: Integers, shapes: Integers, emptied: Flags) -> None:
    for index in range(len(shapes)):
        stride = starts[index + 1] - starts[index]
        for axis in range(emptied.shape[1]):
            period, stride = stride, stride // shapes[index, axis]
            if emptied[index, axis]:
                for stop in range(starts[index] + period, starts[index + 1] + 1, period):
                    for cell in range(stop - stride, stop):
                        cells[cell] = 0
