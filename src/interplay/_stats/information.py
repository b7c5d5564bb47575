"""Information as counted, in bits."""

import math

import numpy as np

from interplay._arrays import Floats, Integers
from interplay._jit import kernel, subroutine
from interplay._stats.tables import Tables

ROUNDING = 1e-13  # Bits. Less than this is rounding error, and is reported as zero.


def entropy(counts: Floats) -> float:
    shares = counts[counts > 0] / counts.sum()
    return abs(float((shares * np.log2(shares)).sum()))


def tidy(bits: Floats) -> Floats:
    return np.where(np.abs(bits) < ROUNDING, 0.0, bits)


def subset_entropies(tables: Tables) -> tuple[Floats, Floats]:
    """Each table's total, and the entropy of every set of its axes: axis k is bit k of the second index."""
    totals = np.empty(len(tables.shapes))
    entropies = np.zeros((len(totals), 1 << tables.shapes.shape[1]))
    _subset_entropies(*tables, totals, entropies)
    return totals, entropies


def mutual_information(entropies: Floats, one: int, other: int, given: int = 0) -> Floats:
    """I(one; other | given), for sets of axes written as in `subset_entropies`."""
    apart = entropies[:, one | given] + entropies[:, other | given]
    return np.maximum(tidy(apart - entropies[:, one | other | given] - entropies[:, given]), 0)


@subroutine
def _sum_out(table: Floats, outer: int, levels: int, inner: int, margin: Floats) -> None:
    for before in range(outer):
        for after in range(inner):
            total = 0.0
            for level in range(levels):
                total += table[(before * levels + level) * inner + after]
            margin[before * inner + after] = total


@kernel
def _subset_entropies(
    cells: Floats, starts: Integers, shapes: Integers, totals: Floats, entropies: Floats
) -> None:
    largest = 0
    for index in range(len(shapes)):
        largest = max(largest, starts[index + 1] - starts[index])
    scratch = np.empty(largest)
    for index in range(len(shapes)):
        for subset in range(entropies.shape[1]):
            margin, outer, inner = cells[starts[index] :], 1, starts[index + 1] - starts[index]
            for axis in range(shapes.shape[1]):
                inner //= shapes[index, axis]
                if subset >> axis & 1:
                    outer *= shapes[index, axis]
                else:
                    _sum_out(margin, outer, shapes[index, axis], inner, scratch)
                    margin = scratch
            if subset == 0:
                totals[index] = margin[0]
            for cell in range(outer):
                if margin[cell] > 0:
                    share = margin[cell] / totals[index]
                    entropies[index, subset] -= share * math.log2(share)
