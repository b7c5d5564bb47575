"""Cut a numeric column so finely that the means of its bins can stand in for its values."""

import sys
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from interplay._arrays import Codes, Floats, Integers
from interplay._data.coders import NumericCoder, code_type
from interplay._data.cuts import TIE, as_written, quantile_splits, thresholds
from interplay._data.summary import Summary
from interplay._data.table import ByRows, FineBins, spans_of
from interplay._io.cells.text import as_numbers
from interplay._io.columns import Column
from interplay._jit import tight_kernel

_CUTS = 512  # at quantiles, and as many again at equal steps, which resolve a long tail
_ROWS_AT_ONCE = 256


class FineCoder(NamedTuple):
    firsts: Floats  # the lowest value in each bin
    values: Floats
    parents: Integers

    @property
    def code_type(self) -> type[np.uint8 | np.uint16]:
        return code_type(len(self.parents))

    def encode(self, column: Column, coarse: Codes) -> Codes:
        """`coarse` has the rows' own codes, which tell the special and the missing ones."""
        codes = np.empty(len(column), np.uint16)
        _search(as_numbers(column), _search_tree(self.firsts[1:]), codes)
        for code, parent in enumerate(self.parents[len(self.values) :].tolist(), len(self.values)):
            codes[coarse == parent] = code
        return codes.astype(self.code_type, copy=False)

    def bins(self, codes: ByRows, weights: ByRows | None) -> FineBins:
        totals = np.zeros(len(self.parents))
        for span in spans_of(len(codes)):
            totals += np.bincount(codes[span], None if weights is None else weights[span], len(totals))
        return FineBins(codes, self.values, totals, self.parents)


def each_value(values: NDArray[Any], coarse: NumericCoder) -> FineCoder:
    """Give each of the sorted ordinary `values` a bin."""
    written = as_written(values)
    return _coder(values.astype(np.float64), written, thresholds(coarse.cuts, values.dtype), coarse)


def fit_fine(parts: Callable[[], Iterable[Summary]], coarse: NumericCoder) -> FineCoder:
    """`parts` gives the column's ordinary values in ascending order, some at a time."""
    distinct, total, low, high = 0, 0.0, np.inf, -np.inf
    for part in parts():
        distinct, total = distinct + len(part.values), total + float(part.weights.sum())
        finite = part.values[np.isfinite(part.values)]
        if len(finite):
            low, high = min(low, float(finite[0])), max(high, float(finite[-1]))
    if distinct <= 2 * _CUTS:
        return each_value(np.concatenate([part.values for part in parts()]), coarse)

    coarse_cuts = thresholds(coarse.cuts, part.values.dtype)
    shares = np.arange(_CUTS) / _CUTS
    steps = low * (1 - shares) + high * shares
    quantiles = _quantiles(parts(), (shares + TIE) * total)
    # A bin ends after a value that spans two quantiles, and before infinity.
    lasts = np.append(quantiles[1:][quantiles[1:] == quantiles[:-1]], high)
    with np.errstate(over="ignore"):
        cuts = np.unique(
            np.concatenate([[-np.inf], quantiles, steps, np.nextafter(lasts, np.inf), coarse_cuts])
        )

    weights, sums = np.zeros((2, len(cuts)))
    firsts, lasts = np.full(len(cuts), np.inf), np.full(len(cuts), -np.inf)
    for part in parts():
        values, own = part.values.astype(np.float64, copy=False), part.weights / total
        edges = np.append(np.searchsorted(values, cuts), len(values))
        filled = np.flatnonzero(np.diff(edges))
        weights[filled] += np.add.reduceat(own, edges[filled])
        sums[filled] += np.add.reduceat(own * values, edges[filled])
        firsts[filled] = np.minimum(firsts[filled], values[edges[filled]])
        lasts[filled] = values[edges[filled + 1] - 1]
    filled = np.flatnonzero(weights)
    means = (sums[filled] / weights[filled]).clip(firsts[filled], lasts[filled])
    return _coder(firsts[filled], means, coarse_cuts, coarse)


def _quantiles(parts: Iterable[Summary], wanted: Floats) -> Floats:
    """The values at which the weight so far passes each of `wanted`."""
    found, below = [], 0.0
    for part in parts:
        reached = below + np.cumsum(part.weights)
        here = wanted[(below <= wanted) & (wanted < reached[-1])]
        found.append(part.values[np.searchsorted(reached, here, side="right")])
        below = float(reached[-1])
    return np.concatenate(found).astype(np.float64)


def _coder(firsts: Floats, means: Floats, coarse_cuts: Floats, coarse: NumericCoder) -> FineCoder:
    parents = np.searchsorted(coarse_cuts, firsts, side="right")
    return FineCoder(firsts, _finite(means), np.append(parents, np.arange(len(coarse.bins), coarse.levels)))


def _finite(values: Floats) -> Floats:
    """An infinity stands one mean step beyond the other values."""
    finite = values[np.isfinite(values)]
    if len(finite) == len(values):
        return values
    low, high = (float(finite[0]), float(finite[-1])) if len(finite) else (0.0, 0.0)
    step = (high - low) / (len(finite) - 1) if low < high else max(abs(low), 1.0)
    largest = sys.float_info.max
    return np.nan_to_num(values, neginf=max(low - step, -largest), posinf=min(high + step, largest))


def grouped(fine: FineBins, most: int) -> Integers:
    """Join the bins of each level into at most `most` parts of like weight, and give each code's part."""
    parts = np.zeros(len(fine.parents), np.int64)
    for level in np.flatnonzero(np.bincount(fine.parents) > 1):
        own = np.flatnonzero(fine.parents == level)
        parts[own] = np.searchsorted(quantile_splits(fine.weights[own], most), own - own[0], side="right")
    return parts


def _search_tree(cuts: Floats) -> Floats:
    """Lay sorted cuts out as a heap: the median at 1, and the children of node k at 2k and 2k + 1."""
    size = 1 << len(cuts).bit_length()
    padded = np.pad(cuts, (1, size - 1 - len(cuts)), constant_values=np.nan)  # No value reaches NaN.
    steps = [size >> depth for depth in range(1, size.bit_length())]
    return np.concatenate([padded[:1], *(padded[step :: 2 * step] for step in steps)])


@tight_kernel
def _search(values: Floats, tree: Floats, codes: Codes) -> None:
    """Count the cuts that each value reaches. Many rows take each step together, and none branches."""
    for start in range(0, len(values), _ROWS_AT_ONCE):
        some, nodes = values[start : start + _ROWS_AT_ONCE], codes[start : start + _ROWS_AT_ONCE]
        nodes[:] = width = 1
        while width < len(tree):
            for row in range(len(some)):
                nodes[row] = 2 * nodes[row] + (some[row] >= tree[nodes[row]])
            width *= 2
        for row in range(len(some)):
            nodes[row] -= width
