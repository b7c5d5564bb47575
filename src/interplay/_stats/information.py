"""Information as counted, in bits."""

import math

import numpy as np

from interplay._arrays import Floats
from interplay._stats.tables import Tables

ROUNDING = 1e-13  # Bits. Less than this is rounding error, and is reported as zero.
_KL_EPSILON = 1e-5  # A confident mistake costs 11.5 nats, and not infinity.

# A set of a table's axes is a bit mask. Its columns come first, and the class is last.
NO_AXES = 0
A, B, C = 1 << 0, 1 << 1, 1 << 2
Y = C  # the class of a pair's table; that of any table is `Counted.target`


def entropy(counts: Floats) -> float:
    shares = counts[counts > 0] / counts.sum()
    return abs(float((shares * np.log2(shares)).sum()))


def kl_losses(of_truth: Floats) -> Floats:
    """The thesis's KL score of each row, in nats, from the probability given to its class (section 8.1)."""
    return np.log((1 + _KL_EPSILON) / (of_truth + _KL_EPSILON))


def tidy(bits: Floats) -> Floats:
    return np.where(np.abs(bits) < ROUNDING, 0.0, bits)


def ratio(numerator: Floats, denominator: Floats, otherwise: float = 0.0) -> Floats:
    """Divide, giving `otherwise` where the denominator is not positive."""
    quotient = np.full(np.broadcast_shapes(numerator.shape, denominator.shape), otherwise)
    np.divide(numerator, denominator, out=quotient, where=denominator > 0)
    return quotient


class Counted:
    """Tables whose last axis is the class, with their margins and entropies, each computed once.

    Under sampling weights, `squares` has each cell's sum of squared weights, and every table is scaled so
    that its total is Kish's effective number of rows.
    """

    def __init__(self, tables: Tables, squares: Tables | None = None) -> None:
        self.squares: Counted | None = None
        if squares is not None:
            scale = ratio(tables.sums(tables.cells), squares.sums(squares.cells))
            tables, self.squares = tables.scaled(scale), Counted(squares.scaled(scale**2))
        self.tables = tables
        self.everything = (1 << tables.shapes.shape[1]) - 1
        self.target = (self.everything + 1) >> 1
        self.columns = self.everything ^ self.target
        self._margins = {self.everything: tables}
        self._entropies: dict[int, Floats] = {}

    def __len__(self) -> int:
        return len(self.tables.shapes)

    def part(self, first: int, stop: int) -> "Counted":
        taken = Counted(self.tables.part(first, stop))
        taken.squares = None if self.squares is None else self.squares.part(first, stop)
        return taken

    @property
    def totals(self) -> Floats:
        return self.margin(NO_AXES).cells

    @property
    def deviance_per_bit(self) -> Floats:
        return 2 * math.log(2) * self.totals

    def margin(self, axes: int) -> Tables:
        if axes not in self._margins:
            lacking = ~axes & (axes + 1)  # the lowest axis that is not in the set
            self._margins[axes] = self.margin(axes | lacking).summed(lacking.bit_length() - 1)
        return self._margins[axes]

    def occupied(self, axes: int) -> Floats:
        margin = self.margin(axes)
        return margin.sums((margin.cells > 0).astype(np.float64))

    def entropy(self, axes: int) -> Floats:
        if axes not in self._entropies:
            margin = self.margin(axes)
            shares = margin.scaled(ratio(np.ones(1), self.totals)).cells
            self._entropies[axes] = -margin.sums(shares * np.log2(np.maximum(shares, 1e-300)))
        return self._entropies[axes]

    def information(self, one: int, other: int, given: int = NO_AXES) -> Floats:
        """I(one; other | given)."""
        apart = self.entropy(one | given) + self.entropy(other | given)
        return np.maximum(tidy(apart - self.entropy(one | other | given) - self.entropy(given)), 0)

    def gain(self, one: int, other: int) -> Floats:
        return tidy(self.information(one, other, self.target) - self.information(one, other))
