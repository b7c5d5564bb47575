"""The axes of a look-up table, and where rows fall on them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np

from interplay._arrays import Codes, Flags, Floats, Integers, Shares
from interplay._data.coders import Coder, NumericCoder, later_numbers
from interplay._io.columns import Column


class Reading(NamedTuple):
    """A column in some rows."""

    codes: Codes
    numbers: Floats | None = None  # NaN where the level is no bin

    @classmethod
    def of(cls, coder: Coder | None, column: Column, codes: Codes) -> "Reading":
        """Later rows, which the coder has given these `codes`."""
        if not isinstance(coder, NumericCoder):
            return cls(codes)
        return cls(codes, np.where(codes < len(coder.bins), later_numbers(column, coder), np.nan))


class Located(NamedTuple):
    """Each row lies at a place of an axis, or some `share` of the way from there to the next."""

    places: Integers
    shares: Shares | None  # None where all are zero


@dataclass(frozen=True, eq=False)
class Grid:
    """One axis. Its first places are its knots, if it has any. Beyond the end knots a table is level."""

    groups: Integers  # each level's place. With knots, a row's number decides, and not its bin.
    knots: Floats = field(default_factory=lambda: np.zeros(0))  # ascending

    @property
    def size(self) -> int:
        return max(int(self.groups.max()) + 1, len(self.knots))

    def knows(self, reading: Reading) -> Flags:
        return reading.codes < len(self.groups)

    def locate(self, reading: Reading) -> Located:
        places = self.groups.take(reading.codes, mode="clip")
        if not len(self.knots):
            return Located(places, None)
        assert reading.numbers is not None
        is_number = ~np.isnan(reading.numbers)
        below, shares = between(self.knots, np.where(is_number, reading.numbers, self.knots[0]))
        return Located(np.where(is_number, below, places), shares if shares.any() else None)

    def joined(self, other: "Grid") -> "Grid":
        """A grid of the same column that has the places of both. Steps must nest."""
        finer = max(self, other, key=lambda grid: grid.size - len(grid.knots))
        knots = np.union1d(self.knots, other.knots)
        is_apart = finer.groups >= len(finer.knots)
        return Grid(np.where(is_apart, finer.groups + len(knots) - len(finer.knots), 0), knots)

    def onto(self, finer: "Grid") -> Floats:
        """The matrix that writes a table on this grid as one on a `finer` grid."""
        matrix = np.zeros((finer.size, self.size))
        is_apart = finer.groups >= len(finer.knots)
        matrix[finer.groups[is_apart], self.groups[is_apart]] = 1
        if len(self.knots):
            matrix[: len(finer.knots)] = self.at(finer.knots)
        return matrix

    def at(self, numbers: Floats) -> Floats:
        """The matrix that reads a table on this grid at some numbers."""
        return hats(Located(*between(self.knots, numbers)), self.size)


def between(knots: Floats, numbers: Floats) -> tuple[Integers, Floats]:
    """The last knot that each number reaches, and its share of the way to the next."""
    numbers = numbers.clip(knots[0], knots[-1])
    below = np.searchsorted(knots, numbers, side="right") - 1
    halves = knots / 2  # Whole differences could overflow.
    widths = np.append(np.diff(halves), 1)
    return below, (numbers / 2 - halves[below]) / np.where(widths > 0, widths, 1)[below]


def hats(located: Located, size: int) -> Floats:
    """Each row's share of each place, (rows, places)."""
    position = located.places + (0 if located.shares is None else located.shares)
    return np.asarray(np.maximum(1 - np.abs(position[:, None] - np.arange(size)), 0.0))


def corners(axes: Sequence[Located], shape: Sequence[int]) -> tuple[Integers, Floats]:
    """The flat cells around each row, and its share of each. Both are (rows, corners)."""
    strides = np.cumprod([1, *shape[:0:-1]])[::-1]
    sides: list[list[tuple[Integers, Shares | float]]] = [
        [(own.places * stride, 1.0)]
        if own.shares is None
        else [(own.places * stride, 1 - own.shares), ((own.places + (own.shares > 0)) * stride, own.shares)]
        for own, stride in zip(axes, strides, strict=True)
    ]
    every = list(product(*sides))
    cells = np.zeros((len(every), len(axes[0].places)), np.int64)
    shares = np.ones(cells.shape)
    for cell, share, corner in zip(cells, shares, every, strict=True):
        for places, own in corner:
            cell += places
            share *= own
    return cells.T, shares.T


def along(table: Floats, matrices: Sequence[Floats | None]) -> Floats:
    """Multiply each of a table's first axes by its matrix, if it has one."""
    for axis, matrix in enumerate(matrices):
        if matrix is not None:
            table = np.moveaxis(np.tensordot(matrix, table, (1, axis)), 0, axis)
    return table
