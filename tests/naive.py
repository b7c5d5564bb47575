"""Slow, obvious twins of the library's computations. Nothing here comes from interplay."""

import math
from collections import Counter

import numpy as np


def table(columns, shape, weights=None):
    counts = np.zeros(shape)
    np.add.at(counts, tuple(columns), 1 if weights is None else weights)
    return counts


def entropy(*columns, weights=None):
    counts = Counter()
    for row, key in enumerate(zip(*columns, strict=True)):
        counts[key] += 1 if weights is None else weights[row]
    total = sum(counts.values())
    return -sum(count / total * math.log2(count / total) for count in counts.values() if count)


def information(columns, y, weights=None):
    return (
        entropy(*columns, weights=weights)
        + entropy(y, weights=weights)
        - entropy(*columns, y, weights=weights)
    )


def gain(a, b, y, weights=None):
    return information([a, b], y, weights) - information([a], y, weights) - information([b], y, weights)


def table_gain(counts):
    """The gain of a table (a, b, class), in bits, as the mean of the pointwise gain."""
    if not counts.any():
        return 0.0
    p = counts / counts.sum()

    def margin(*summed):
        return np.broadcast_to(p.sum(summed, keepdims=True), p.shape)[p > 0]

    singles = margin(1, 2) * margin(0, 2) * margin(0, 1)
    return float((p[p > 0] * np.log2(p[p > 0] * singles / (margin(0) * margin(1) * margin(2)))).sum())
