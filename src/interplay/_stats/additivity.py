"""Does a logistic model gain from a tuple's own term? docs/statistics.md gives the method and its reasons."""

from typing import NamedTuple

import numpy as np

from interplay._arrays import Floats, Integers
from interplay._stats import logistic
from interplay._stats.chance import fitted_deviance
from interplay._stats.designs import Designs
from interplay._stats.information import Counted, ratio, tidy
from interplay._stats.tails import log_chi_square_tail, log_deviance_tail

_LEAST_ROWS = 5 - 1e-9


class AdditivityTest(NamedTuple):
    divergence: Floats  # bits
    df: Floats
    log_p: Floats


def lower_terms(counted: Counted) -> list[int]:
    """Every term with one column fewer than the tuple."""
    columns = counted.target - 1
    return [columns & ~(1 << axis) for axis in reversed(range(columns.bit_length()))]


def additive_counts(counted: Counted) -> Floats:
    """The tables' cells as the model without the tuple's own term would have them."""
    designs = Designs.of(counted.tables, lower_terms(counted))
    cells = np.zeros_like(counted.tables.cells)
    cells.reshape(-1, designs.counts.shape[1])[designs.sources] = logistic.fit(designs)
    return cells


def additivity_test(counted: Counted) -> AdditivityTest:
    designs = Designs.of(counted.tables, lower_terms(counted))
    fitted, df = logistic.fit(designs), designs.freedom()
    deviance = logistic.deviance(designs, fitted)
    divergence = np.where(df > 0, tidy(ratio(deviance, counted.deviance_per_bit)), 0)

    tested = _effective(designs, counted, np.arange(len(fitted))).without_thin_slices(_LEAST_ROWS)
    tested_df = df
    if not np.array_equal(tested.counts, designs.counts):
        fitted, tested_df = logistic.fit(tested), np.minimum(tested.freedom(), df)
        deviance = logistic.deviance(tested, fitted)
    # The deviance is the safer where a few rows could make Pearson's statistic soar, and Pearson's where
    # many cells are thin.
    by_deviance = log_deviance_tail(deviance, fitted_deviance(fitted, tested.starts, tested_df), tested_df)
    by_pearson = log_chi_square_tail(logistic.pearson(tested, fitted), tested_df)
    return AdditivityTest(divergence, df, np.maximum(by_deviance, by_pearson))


def fine_additivity_log_p(counted: Counted, df: Floats) -> Floats:
    """Test a tuple's term on top of finer main effects, which coarse bins would leave inside its cells.

    Each column has two axes: its level, and the part of that level. `df` is that of the coarse test.
    """
    order = counted.tables.shapes.shape[1] // 2
    coarse = sum(1 << 2 * column for column in range(order))
    terms = [3 << 2 * column for column in range(order)]
    if order > 2:
        terms += [coarse & ~(1 << 2 * column) for column in range(order)]
    full = Designs.of(counted.tables, [*terms, coarse])
    joint_cells = full.owners * full.most_parameters + full.parameters[:, -1]
    _, firsts, cells = np.unique(joint_cells, return_index=True, return_inverse=True)
    full = _effective(full, counted, cells)
    reduced = full._replace(parameters=np.ascontiguousarray(full.parameters[:, :-1]))
    fitted = logistic.fit(reduced)
    deviance = logistic.deviance(reduced, fitted) - logistic.deviance(full, logistic.fit(full))
    # The term's cells are the coarse ones, so it is their thinness that raises the deviance's mean.
    by_cell = np.column_stack([np.bincount(cells, one) for one in fitted.T]).astype(np.float64)
    starts = np.searchsorted(full.owners[firsts], np.arange(len(df) + 1))
    return log_deviance_tail(deviance, np.maximum(fitted_deviance(by_cell, starts, df), df), df)


def _effective(designs: Designs, counted: Counted, groups: Integers) -> Designs:
    """Scale weighted counts to the plain rows that they are worth, class by class and then group by group.

    Neither scaling can make or unmake an interaction, since the model has a parameter to absorb it.
    """
    if counted.squares is None:
        return designs
    classes = designs.counts.shape[1]
    by_class = ratio(counted.margin(counted.target).cells, counted.squares.margin(counted.target).cells)
    by_class = by_class.reshape(-1, classes)[designs.owners]
    counts = designs.counts * by_class
    squares = counted.squares.tables.cells.reshape(-1, classes)[designs.sources] * by_class**2
    sums = [np.bincount(groups, cells.sum(axis=1)).astype(np.float64) for cells in (counts, squares)]
    by_group = ratio(sums[0], sums[1])
    return designs._replace(counts=counts * by_group[groups, None])
