"""A count table beside the logistic model that lacks its tuple's own term, as counted and with no test."""

import numpy as np

from interplay._arrays import Floats
from interplay._stats import logistic
from interplay._stats.designs import Designs
from interplay._stats.information import Counted, ratio, tidy


def additive_counts(counted: Counted) -> Floats:
    """The tables' cells as the model would have them."""
    designs = _lower_terms(counted)
    cells = np.zeros_like(counted.tables.cells)
    cells.reshape(-1, designs.counts.shape[1])[designs.sources] = logistic.fit(designs)
    return cells


def nonadditivity(counted: Counted) -> tuple[Floats, Floats]:
    """The divergence from the model in bits, and its degrees of freedom."""
    designs = _lower_terms(counted)
    levels = counted.tables.shapes[:, :-1]
    is_full = np.diff(designs.starts) == levels.prod(axis=1)  # Its rank then needs no elimination.
    df = designs.freedom(np.where(is_full, (levels - 1).prod(axis=1), -1))
    deviance = logistic.deviance(designs, logistic.fit(designs))
    return np.where(df > 0, tidy(ratio(deviance, counted.deviance_per_bit)), 0), df


def _lower_terms(counted: Counted) -> Designs:
    """Every term with one column fewer than the tuple."""
    columns = counted.target - 1
    return Designs.of(
        counted.tables, [columns & ~(1 << axis) for axis in reversed(range(columns.bit_length()))]
    )
