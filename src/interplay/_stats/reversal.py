"""Simpson's paradox: an association that holds overall, and is reversed in every stratum."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from interplay._arrays import Flags, Floats, Integers
from interplay._stats.information import ratio

_LEAST_ROWS = 5  # A stratum has a say if the level and the other levels each have this many rows in it.


class Reversal(NamedTuple):
    level: int
    label: int
    rate: float  # of the class at the level, overall
    other_rate: float  # at the other levels
    p: float


def strongest_reversal(table: Floats) -> Reversal | None:
    """Compare each level with the rest, in a table (levels, strata, classes).

    The p-value is the larger of the two directions' one-sided ones, times the comparisons made.
    """
    labels = np.arange(table.shape[2]) if table.shape[2] > 2 else table.sum(axis=(0, 1)).argmin(keepdims=True)
    excess, variance, telling = _excess(table, labels)
    overall = table.sum(axis=1, keepdims=True)
    overall_excess, overall_variance, _ = _excess(overall, labels)
    direction = np.sign(overall_excess)
    against = np.where(telling, -direction * excess, 0)
    reverses = (against > -1e-9).all(axis=1) & ((against > 1e-9).sum(axis=1) >= 2)
    if not reverses.any():
        return None
    within = ratio((-direction * excess).sum(axis=1), np.sqrt(variance.sum(axis=1)))
    z = np.minimum(within, ratio(np.abs(overall_excess), np.sqrt(overall_variance))[:, 0])
    level, at = np.unravel_index(np.where(reverses, z.round(9), -np.inf).argmax(), z.shape)
    levels = int(overall.any(axis=(1, 2)).sum())
    comparisons = (levels if levels > 2 else 1) * len(labels)
    here, label = overall[level, 0], int(labels[at])
    rest = overall.sum(axis=(0, 1)) - here
    p = float(ndtr(-z[level, at])) * comparisons
    return Reversal(int(level), label, here[label] / here.sum(), rest[label] / rest.sum(), p)


def _excess(table: Floats, labels: Integers) -> tuple[Floats, Floats, Flags]:
    """Mantel and Haenszel's terms: a cell's rows beyond independence in its stratum, and their variance."""
    at_level, in_stratum = table.sum(axis=2, keepdims=True), table.sum(axis=(0, 2), keepdims=True)
    rate = ratio(table.sum(axis=0, keepdims=True)[:, :, labels], in_stratum)
    elsewhere = np.maximum(in_stratum - at_level, 0)
    variance = ratio(at_level * elsewhere * rate * (1 - rate), in_stratum - 1)
    return table[:, :, labels] - at_level * rate, variance, np.minimum(at_level, elsewhere) >= _LEAST_ROWS
