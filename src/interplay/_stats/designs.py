"""Logistic models of count tables: which parameters each cell has, and how much freedom is left."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from interplay._arrays import Floats, Integers
from interplay._jit import kernel, subroutine
from interplay._stats.tables import Tables


class Designs(NamedTuple):
    """For many tables, the combinations of levels that occur. These are called cells here."""

    counts: Floats  # (cells, classes)
    parameters: Integers  # (cells, terms): the cell's level of each term, numbered through the whole table
    starts: Integers  # (tables + 1,)
    sources: Integers  # each cell's row in the tables' cells, shaped (-1, classes)

    @classmethod
    def of(cls, tables: Tables, terms: Sequence[int]) -> "Designs":
        """Each term is a set of the tables' axes, as a bit mask."""
        classes = int(tables.shapes[0, -1]) if len(tables.shapes) else 1
        counts = tables.cells.reshape(-1, classes)
        sources = np.flatnonzero(tables.summed(tables.shapes.shape[1] - 1).cells)
        starts = np.searchsorted(sources, tables.starts // classes)
        parameters = np.empty((len(sources), len(terms)), np.int64)
        _number(sources, starts, tables.starts // classes, tables.shapes, np.array(terms), parameters)
        return cls(np.take(counts, sources, axis=0), parameters, starts, sources)

    @property
    def most_parameters(self) -> int:
        return int(self.parameters.max(initial=0)) + 1

    def sums(self, values: Floats) -> Floats:
        """Add up, table by table, a value for each cell and class."""
        bounds = self.starts * values.shape[1]
        sums = np.add.reduceat(np.append(values, 0.0), bounds)[:-1]
        return np.where(np.diff(bounds) > 0, sums, 0)

    def freedom(self, known: Integers) -> Floats:
        """The residual degrees of freedom: by rank, over the counts that no empty margin forces to zero.

        `known` has each table's cells less the rank of their design, or -1.
        """
        df = np.zeros(len(self.starts) - 1)
        _freedom(self.counts, self.parameters, self.starts, self.most_parameters, known, df)
        return df


@kernel
def _number(
    sources: Integers,
    starts: Integers,
    offsets: Integers,
    shapes: Integers,
    terms: Integers,
    parameters: Integers,
) -> None:
    axes = shapes.shape[1] - 1
    levels = np.empty(axes, np.int64)
    for index in range(len(shapes)):
        for axis in range(axes):
            levels[axis] = 0
        at = offsets[index]
        for cell in range(starts[index], starts[index + 1]):
            levels[axes - 1] += sources[cell] - at
            at = sources[cell]
            for axis in range(axes - 1, 0, -1):
                if levels[axis] >= shapes[index, axis]:
                    levels[axis - 1] += levels[axis] // shapes[index, axis]
                    levels[axis] %= shapes[index, axis]
            first = 0
            for term in range(len(terms)):
                joint, size = 0, 1
                for axis in range(axes):
                    if terms[term] >> axis & 1:
                        joint = joint * shapes[index, axis] + levels[axis]
                        size *= shapes[index, axis]
                parameters[cell, term] = first + joint
                first += size


@subroutine
def _add_margins(counts: Floats, parameters: Integers, margins: Floats) -> None:
    for cell in range(len(counts)):
        for parameter in parameters[cell]:
            for label in range(counts.shape[1]):
                margins[parameter, label] = 0
    for cell in range(len(counts)):
        for parameter in parameters[cell]:
            for label in range(counts.shape[1]):
                margins[parameter, label] += counts[cell, label]


@subroutine
def _dependent_cells(parameters: Integers, live: Integers, basis: Integers, row: Integers) -> int:
    """Count the live cells less the rank of their design, by elimination modulo two."""
    for parameter in range(len(basis)):
        basis[parameter, parameter >> 6] = 0
    dependent = 0
    for cell in range(len(parameters)):
        if not live[cell]:
            continue
        for word in range(len(row)):
            row[word] = 0
        for parameter in parameters[cell]:
            row[parameter >> 6] |= 1 << (parameter & 63)
        dependent += 1
        word = 0
        while word < len(row):
            if row[word] == 0:
                word += 1
                continue
            pivot = word * 64 + math.frexp(float(row[word] & -row[word]))[1] - 1  # the lowest bit set
            is_new = basis[pivot, word] == 0
            for later in range(word, len(row)):
                basis[pivot, later] = row[later] if is_new else basis[pivot, later]
                row[later] ^= basis[pivot, later]
            dependent -= is_new
    return dependent


@kernel
def _freedom(
    counts: Floats, parameters: Integers, starts: Integers, size: int, known: Integers, df: Floats
) -> None:
    classes = counts.shape[1]
    margins, basis = np.empty((size, classes)), np.empty((size, (size + 63) // 64), np.int64)
    row, live = np.empty(basis.shape[1], np.int64), np.empty(len(counts), np.int64)
    for index in range(len(df)):
        table, levels = (
            counts[starts[index] : starts[index + 1]],
            parameters[starts[index] : starts[index + 1]],
        )
        _add_margins(table, levels, margins)
        # Each class is free around the cycles of its own cells, but the cells' totals are given.
        every, every_count = max(known[index], 0), len(table) * (known[index] >= 0)
        for label in range(-1, classes):
            count = 0
            for cell in range(len(table)):
                live[cell] = 0
                for other in range(classes):
                    live[cell] |= table[cell, other] > 0
                for parameter in levels[cell]:
                    live[cell] &= label < 0 or margins[parameter, label] > 0
                count += live[cell]
            cycles = every if count == every_count else _dependent_cells(levels, live, basis, row)
            if label < 0:
                every, every_count = cycles, count
            df[index] += -cycles if label < 0 else cycles
        df[index] = max(df[index], 0.0)
