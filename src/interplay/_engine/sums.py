"""Sums of per-row values over the cells of many tables, by which models are fitted.

Each of a row's *entries* is a cell, and the row's share of it.
"""

import numpy as np

from interplay._arrays import Codes, Floats, Integers, Shares
from interplay._jit import tight_kernel

_ROWS_AT_ONCE = 256  # With many values to a row, so many rows and one table stay in the cache.
_FEW_VALUES = 8  # A loop over so few costs more to start than to run.


@tight_kernel
def add_up(cells: Codes, shares: Shares, entries: int, values: Floats, sums: Floats) -> None:
    """Add each row's `values` to its first `entries` cells, which number the rows of `sums`."""
    width = values.shape[1]
    if width <= _FEW_VALUES:
        for row in range(len(cells)):
            for at in range(width):
                value = values[row, at]
                for entry in range(entries):
                    sums[cells[row, entry], at] += shares[row, entry] * value
        return
    for start in range(0, len(cells), _ROWS_AT_ONCE):
        for entry in range(entries):
            for row in range(start, min(start + _ROWS_AT_ONCE, len(cells))):
                share = shares[row, entry]
                if share != 0:
                    target, source = sums[cells[row, entry]], values[row]
                    for at in range(width):
                        target[at] += share * source[at]


@tight_kernel
def look_up(cells: Codes, shares: Shares, first: int, stop: int, table: Floats, totals: Floats) -> None:
    """The transpose of `add_up`: add to each row's `totals` its entries from `first` to `stop`."""
    width = table.shape[1]
    if width <= _FEW_VALUES:
        for row in range(len(cells)):
            own, parts = cells[row, first:stop], shares[row, first:stop]
            for at in range(width):
                total = 0.0
                for entry in range(len(own)):
                    total += parts[entry] * table[own[entry], at]
                totals[row, at] += total
        return
    for start in range(0, len(cells), _ROWS_AT_ONCE):
        for entry in range(first, stop):
            for row in range(start, min(start + _ROWS_AT_ONCE, len(cells))):
                share = shares[row, entry]
                if share != 0:
                    target, source = totals[row], table[cells[row, entry]]
                    for at in range(width):
                        target[at] += share * source[at]


@tight_kernel
def add_up_crossed(
    cells: Codes,
    shares: Shares,
    first: int,
    stop: int,
    first_cell: int,
    entries: int,
    weights: Floats,
    sums: Floats,
) -> None:
    """Add each row's weight where its entries from `first` to `stop` meet its first `entries`."""
    for row in range(len(cells)):
        others, parts = cells[row], shares[row]
        for own in range(first, stop):
            weight = weights[row] * parts[own]
            if weight != 0:
                target = sums[others[own] - first_cell]
                for entry in range(entries):
                    target[others[entry]] += weight * parts[entry]


@tight_kernel
def add_up_listed(
    codes: Codes,
    levels: Integers,
    tuples: Integers,
    starts: Integers,
    values: Floats,
    keys: Codes,
    sums: Floats,
) -> None:
    """Add each row's `values` to its cell in the table of each tuple. `keys` is scratch space."""
    for index in range(len(tuples)):
        table = sums[starts[index] :]
        for row in range(len(keys)):
            keys[row] = 0
        for column in tuples[index]:
            own, count = codes[column], np.uint32(levels[column])
            for row in range(len(keys)):
                keys[row] = keys[row] * count + own[row]
        if values.shape[1] == 2:  # One output's gradient and curvature: unrolled, this is twice as fast.
            for row in range(len(keys)):
                table[keys[row], 0] += values[row, 0]
                table[keys[row], 1] += values[row, 1]
            continue
        for row in range(len(keys)):
            target, source = table[keys[row]], values[row]
            for output in range(len(source)):
                target[output] += source[output]
