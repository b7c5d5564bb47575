"""Sums of per-row values over cells, which is counting with a vector of weights. Models are fitted by it."""

import numpy as np

from interplay._arrays import Codes, Floats, Integers
from interplay._jit import tight_kernel


@tight_kernel
def add_up(cells: Codes, values: Floats, sums: Floats) -> None:
    """Add each row's `values` to each of its `cells` (rows, terms), which number the rows of `sums`."""
    for row in range(len(cells)):
        own = cells[row]
        for output in range(values.shape[1]):
            value = values[row, output]
            for term in range(len(own)):
                sums[own[term], output] += value


@tight_kernel
def look_up(cells: Codes, table: Floats, totals: Floats) -> None:
    """The transpose of `add_up`: write each row's total over its cells."""
    for row in range(len(cells)):
        own = cells[row]
        for output in range(table.shape[1]):
            total = 0.0
            for term in range(len(own)):
                total += table[own[term], output]
            totals[row, output] = total


@tight_kernel
def add_up_crossed(own: Codes, cells: Codes, terms: int, weights: Floats, sums: Floats) -> None:
    """Add each row's weight where its `own` cell meets its cell in each of the first `terms` terms."""
    for row in range(len(own)):
        weight, target, others = weights[row], sums[own[row]], cells[row]
        for term in range(terms):
            target[others[term]] += weight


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
