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

    @property
    def sizes(self) -> Integers:
        return np.diff(self.starts)

    def sums(self, values: Floats) -> Floats:
        """Add up, table by table, a value for each cell."""
        return np.add.reduceat(values, self.starts[:-1])

    def scaled(self, factors: Floats) -> "Tables":
        return self._replace(cells=self.cells * np.repeat(factors, self.sizes))

    def part(self, first: int, stop: int) -> "Tables":
        starts = self.starts[first : stop + 1]
        return Tables(self.cells[starts[0] : starts[-1]], starts - starts[0], self.shapes[first:stop])

    def summed(self, axis: int) -> "Tables":
        """Sum over an axis, which keeps a length of one."""
        shapes = self.shapes.copy()
        shapes[:, axis] = 1
        margins = Tables.zeros(shapes)
        _sum_axis(self.cells, self.starts, self.shapes, axis, margins.cells)
        return margins

    def empty_last_levels(self, emptied: Flags) -> None:
        """Zero, in place, the last level of each column that `emptied` (tables, columns) marks."""
        if emptied.any():
            _empty_last_levels(self.cells, self.starts, self.shapes, emptied)


@tight_kernel
def _sum_axis(cells: Floats, starts: Integers, shapes: Integers, axis: int, margins: Floats) -> None:
    done = 0
    for index in range(len(shapes)):
        inner = 1
        for later in range(axis + 1, shapes.shape[1]):
            inner *= shapes[index, later]
        period = inner * shapes[index, axis]
        for first in range(starts[index], starts[index + 1], period):
            for after in range(inner):
                total = 0.0
                for cell in range(first + after, first + period, inner):
                    total += cells[np.uint64(cell)]
                margins[done] = total
                done += 1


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
