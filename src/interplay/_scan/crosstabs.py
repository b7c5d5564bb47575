"""The counts behind a pair or a triple, beside those that a model without its own term would give."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from interplay._arrays import Flags, Floats, Integers
from interplay._stats.additivity import additive_counts
from interplay._stats.information import A, B, Counted, Y, ratio
from interplay._stats.tables import Tables

THIN = 20  # rows; with fewer, one row moves a rate by over five points


class Crosstab(NamedTuple):
    names: tuple[str, ...]
    levels: tuple[list[str], ...]
    counts: Floats  # an axis for each column, then the classes

    @classmethod
    def of(cls, table: pd.DataFrame) -> "Crosstab":
        """Read a frame from `Findings.table`."""
        levels = [table.index.unique(side) for side in (0, 1)]
        full = table.reindex(pd.MultiIndex.from_product(levels), fill_value=0)
        counts = full.to_numpy(np.float64).reshape(len(levels[0]), len(levels[1]), -1)
        labels = tuple([str(level) for level in side] for side in levels)
        return cls(tuple(map(str, table.index.names)), labels, counts)


class Rates(NamedTuple):
    """The classes in each cell of a crosstab, as counted and as the lower terms alone would have them."""

    names: tuple[str, ...]
    levels: tuple[list[str], ...]
    counts: Floats
    additive: Floats  # by the main effects of a pair, or by the three pair terms of a triple
    classes: Sequence[str] = ()

    @classmethod
    def of(cls, crosstab: Crosstab, classes: Sequence[str] = ()) -> "Rates":
        additive = additive_counts(Counted(Tables.of(crosstab.counts)))
        return cls(*crosstab, additive.reshape(crosstab.counts.shape), classes)

    @property
    def sizes(self) -> Floats:
        sizes: Floats = self.counts.sum(axis=-1)
        return sizes

    @property
    def thin(self) -> Flags:
        return self.sizes < THIN

    def observed(self, label: int) -> Floats:
        return ratio(self.counts[..., label], self.sizes)

    def expected(self, label: int) -> Floats:
        return ratio(self.additive[..., label], self.sizes).round(5)  # The fit only nears 0 and 1.

    def overall(self, label: int) -> float:
        return float(ratio(self.counts[..., label].sum(keepdims=True), self.sizes.sum(keepdims=True)).item())

    def surprise(self) -> Floats:
        """Give each count's distance from the additive one, in binomial standard deviations."""
        variance = self.additive * (1 - ratio(self.additive, self.sizes[..., None]))
        # The added half keeps one row in a cell that should have none from outweighing all the rest.
        surprise: Floats = (self.counts - self.additive) / np.sqrt(variance.clip(min=0) + 0.5)
        return surprise

    def telling_classes(self) -> list[int]:
        """List the classes worth showing, first the one that departs most from the additive counts.

        Of two classes one says it all: a study's cases, or the rarer, or of equal ones the last, as "yes"
        follows "no".
        """
        totals = self.counts.reshape(-1, self.counts.shape[-1]).sum(axis=0)
        if len(totals) == 2:
            return [0 if tuple(self.classes) == ("case", "control") else int(totals[1] <= totals[0])]
        departure = (self.surprise() ** 2).reshape(-1, len(totals)).sum(axis=0)
        # Where the effects add up exactly, the class that the columns tell most about leads.
        independent = self.sizes[..., None] * ratio(totals, totals.sum(keepdims=True))
        spread = ratio((self.counts - independent) ** 2, independent).reshape(-1, len(totals)).sum(axis=0)
        return [int(label) for label in np.lexsort((-spread.round(6), -departure.round(1)))]

    def commonest(self, most: Sequence[int]) -> "Rates":
        """Keep each column's commonest levels, in their order. The additive counts stay those of all."""
        axes = range(len(self.names))
        totals = [self.sizes.sum(axis=tuple(other for other in axes if other != axis)) for axis in axes]
        kept = [largest(total, count) for total, count in zip(totals, most, strict=True)]
        levels = tuple([names[at] for at in own] for names, own in zip(self.levels, kept, strict=True))
        return Rates(
            self.names, levels, self.counts[np.ix_(*kept)], self.additive[np.ix_(*kept)], self.classes
        )

    def longest_first(self) -> "Rates":
        """Put the columns in order of their number of levels, the most first."""
        order = sorted(range(len(self.names)), key=lambda axis: -len(self.levels[axis]))
        names, levels = tuple(self.names[at] for at in order), tuple(self.levels[at] for at in order)
        counts, additive = (table.transpose(*order, -1) for table in (self.counts, self.additive))
        return Rates(names, levels, counts, additive, self.classes)


class Regions(NamedTuple):
    """The seven parts of the information diagram (Fig. 5.1 of the thesis), in bits, as counted."""

    a: float  # H(A|BY)
    b: float  # H(B|AY)
    y: float  # H(Y|AB)
    ab: float  # I(A;B|Y)
    ay: float  # I(A;Y|B)
    by: float  # I(B;Y|A)
    gain: float  # The overlap of all three circles is its negative.

    @classmethod
    def of(cls, counts: Floats) -> "Regions":
        counted, everything = Counted(Tables.of(counts)), A | B | Y
        own = [counted.entropy(everything) - counted.entropy(everything - axis) for axis in (A, B, Y)]
        shared = [counted.information(*axes) for axes in ((A, B, Y), (A, Y, B), (B, Y, A))]
        parts = [*(part.clip(min=0) for part in own), *shared, counted.gain(A, B)]
        return cls(*(float(part[0]) for part in parts))


def largest(sizes: Floats, count: int) -> Integers:
    """Give the places of the largest values, in their order. Of equal ones, the first are taken."""
    return np.sort(np.argsort(-sizes, kind="stable")[:count])
