"""Where to cut sorted distinct values into bins.

A split is the position of the first value of a bin, so equal values always share a bin.
"""

import heapq
import math
import sys
from collections.abc import Callable, Iterable, Sequence
from itertools import islice, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from interplay._arrays import Floats

# Shares closer than this are equal, so that rounding (the scale or order of weights) decides nothing.
TIE = 1e-9


def quantile_splits(weights: Floats, bins: int) -> list[int]:
    """Split into at most `bins` bins of about equal weight.

    A value heavy enough to fill a bin gets one to itself, and the other values share the bins that are left.
    """
    size = len(weights)
    if size <= bins:
        return list(range(1, size))
    below = np.concatenate([[0.0], np.cumsum(weights / weights.sum())])
    heavy = _heavy_values(weights, bins)
    edges = sorted({0, size, *heavy, *(position + 1 for position in heavy)})
    while len(edges) - 1 > bins:  # Too many stretches between heavy values: join the lightest neighbours.
        del edges[1 + _first_largest(below[edges[:-2]] - below[edges[2:]])]

    shares, room = np.diff(below[edges]), np.diff(edges)
    parts = np.ones(len(shares), int)
    for _ in range(bins - len(shares)):
        parts[_first_largest(np.where(parts < room, shares / parts, -1.0))] += 1

    splits = set(edges)
    for (start, stop), count in zip(pairwise(edges), parts, strict=True):
        ideal = np.linspace(below[start], below[stop], count + 1)[1:-1]
        after = np.searchsorted(below, ideal).clip(start + 1, stop)
        nearest = after - (ideal - below[after - 1] <= below[after] - ideal + TIE)
        splits.update(nearest.clip(start + 1, stop - 1).tolist())
    return sorted(splits)[1:-1]


def _heavy_values(weights: Floats, bins: int) -> list[int]:
    """Find the values that fill a bin, counting the bins that heavier values have left."""
    left = weights.sum()
    if weights.max() * bins < left * (1 - TIE):
        return []
    heavy: list[int] = []
    for position in np.argsort(-weights, kind="stable")[: bins - 1].tolist():
        if weights[position] * (bins - len(heavy)) < left * (1 - TIE):
            break
        heavy.append(position)
        left -= weights[position]
    return heavy


def mdl_splits(class_counts: Floats, max_bins: int) -> list[int]:
    """Split (values, classes) counts by Fayyad and Irani's (1993) rule, the best splits first."""
    return mdl_splits_in_parts(lambda start, stop: [class_counts[start:stop]], len(class_counts), max_bins)


def mdl_splits_in_parts(parts: Callable[[int, int], Iterable[Floats]], size: int, max_bins: int) -> list[int]:
    """`parts` gives the class counts of a range of the `size` values, in order, some values at a time."""
    splits: list[int] = []
    waiting: list[tuple[float, int, int, int]] = []

    def consider(start: int, stop: int) -> None:
        if found := _mdl_split(lambda: parts(start, stop)):
            place, saving = found
            heapq.heappush(waiting, (-round(saving, 6), start + place, start, stop))

    consider(0, size)
    while waiting and len(splits) + 1 < max_bins:
        _, split, start, stop = heapq.heappop(waiting)
        splits.append(split)
        consider(start, split)
        consider(split, stop)
    return sorted(splits)


def _mdl_split(each: Callable[[], Iterable[Floats]]) -> tuple[int, float] | None:
    """Find the split that saves the most bits, if it saves more than it takes to describe."""
    sizes, sums = map(np.array, zip(*((len(part), part.sum(axis=0)) for part in each()), strict=True))
    total = sums.sum(axis=0)
    rows = total.sum()
    if sizes.sum() < 2 or rows <= 1:
        return None

    def sides(index: int, counts: Floats) -> tuple[Floats, Floats, Floats]:
        """Give the counts on both sides of a split before each value of a part, and their bits."""
        left = np.cumsum(np.vstack([sums[:index].sum(axis=0), counts[:-1]]), axis=0)
        # A subtraction would leave crumbs of absent classes.
        right = np.cumsum(counts[::-1], axis=0)[::-1] + sums[index + 1 :].sum(axis=0)
        bits = _bits(left) + _bits(right)
        bits[: index == 0] = np.inf
        return left, right, bits

    lowest = np.array([sides(*part)[2].min() for part in enumerate(each())] if len(sizes) > 1 else [np.inf])
    index = int(np.argmax(lowest <= lowest.min() + TIE * rows))
    left, right, bits = sides(index, next(islice(each(), index, None)))
    best = int(np.argmax(bits <= min(lowest.min(), bits.min()) + TIE * rows))
    parts = np.array([total, left[best], right[best]])
    classes = np.count_nonzero(parts, axis=1)
    entropy = _bits(parts) / parts.sum(axis=1)
    cost = math.log2(rows - 1) + math.log2(3 ** int(classes[0]) - 2) - (classes * entropy) @ [1, -1, -1]
    saving = float(rows * entropy[0] - bits[best])
    return (int(sizes[:index].sum()) + best, saving) if saving > max(cost, 0) + TIE * rows else None


def _bits(counts: Floats) -> Floats:
    """Give each row's total times its entropy."""

    def n_log_n(n: Floats) -> Floats:
        return np.asarray(n * np.log2(np.where(n > 0, n, 1)))

    return np.asarray(n_log_n(counts.sum(axis=1)) - n_log_n(counts).sum(axis=1))


def _first_largest(scores: Floats) -> int:
    return int(np.argmax(scores >= scores.max() - TIE))


def cut_between(lower: float, upper: float) -> float:
    """Choose a short number near the middle, with ``lower < cut <= upper``."""
    low, high = max(lower, -sys.float_info.max), min(upper, sys.float_info.max)
    middle = low / 2 + high / 2
    for digits in range(17):
        cut = float(f"{middle:.{digits}e}")
        if lower < cut < upper and abs(cut - middle) <= high / 4 - low / 4:
            return cut + 0.0
    return upper


def as_written(values: NDArray[Any]) -> Floats:
    """Widen numbers to float64. A float32 becomes the decimal that it prints as: 0.1, not 0.10000000149."""
    return (values.astype(str) if is_narrow(values.dtype) else values).astype(np.float64)


def is_narrow(dtype: np.dtype[Any]) -> bool:
    return dtype in (np.float16, np.float32)


def thresholds(cuts: Sequence[float], dtype: np.dtype[Any]) -> Floats:
    """For each cut, the least value of `dtype` that reaches it as written."""
    if not is_narrow(dtype):
        return np.array(cuts, np.float64)
    with np.errstate(over="ignore"):
        nearest = np.array(cuts, dtype)
        return np.where(as_written(nearest) < cuts, np.nextafter(nearest, np.inf), nearest).astype(np.float64)
