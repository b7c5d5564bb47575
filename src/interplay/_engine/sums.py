"""Sums of per-row values over the cells of many tables, by which models are fitted.

Each of a row's *entries* is a cell, and the row's share of it.
"""

import numpy as np

from interplay._arrays import Codes, Floats, Integers, Shares
from interplay._jit import tight_kernel

_ROWS_AT_ONCE = 256  # With many values to a row, so many rows and one table stay in the cache.


@tight_kernel
def add_up(cells: Codes, shares: Shares, entries: int, values: Floats, sums: Floats) -> None:
    """Add each row's `values` to its first `entries` cells, which number the rows of `sums`."""
    if values.shape[1] == 1:
        for row in range(len(cells)):
            for entry in range(entries):
                sums[cells[row, entry], 0] += shares[row, entry] * values[row, 0]
        return
    for start in range(0, len(cells), _ROWS_AT_ONCE):
        for entry in range(entries):
            for row in range(start, min(start + _ROWS_AT_ONCE, len(cells))):
                share = shares[row, entry]
                if share != 0:
                    target, source = sums[cells[row, entry]], values[row]
                    for at in range(len(source)):
                        target[at] += share * source[at]


@tight_kernel
def look_up(cells: Codes, shares: Shares, first: int, stop: int, table: Floats, totals: Floats) -> None:
    """The transpose of `add_up`: add to each row's `totals` its entries from `first` to `stop`."""
    if table.shape[1] == 1:
        for row in range(len(cells)):
            total = 0.0
            for entry in range(first, stop):
                total += shares[row, entry] * table[cells[row, entry], 0]
            totals[row, 0] += total
        return
    for start in range(0, len(cells), _ROWS_AT_ONCE):
        for entry in range(first, stop):
            for row in range(start, min(start + _ROWS_AT_ONCE, len(cells))):
                share = shares[row, entry]
                if share != 0:
                    target, source = totals[row], table[cells[row, entry]]
                    for at in range(len(source)):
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
