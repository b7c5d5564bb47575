"""Pick, from a table of rates, the few cells that show a finding to a reader.

The tests have judged the table as a whole by then. These cells illustrate it, and are no test themselves.
"""

from typing import NamedTuple

import numpy as np

from interplay._arrays import Floats
from interplay._scan.crosstabs import Rates, largest

_LEVELS_SEARCHED = 16
_MOST_STRATA = 5
_MOST_CELLS = 4


class Change(NamedTuple):
    """Two rates to set side by side, for some levels."""

    levels: tuple[str, ...]
    start: float
    end: float
    rows: float


class Contrast(NamedTuple):
    """How a class's rate changes between two levels of the column `moved`, at each level of `held`."""

    moved: str
    held: str
    label: int
    start: str
    end: str
    changes: list[Change]  # in the order of the levels
    sharpest: tuple[Change, Change]  # the two that differ most surely, the larger change first


class Departures(NamedTuple):
    """The cells furthest from the additive model. Each change goes from its rate to the counted one."""

    names: tuple[str, ...]
    label: int
    changes: list[Change]


def sharpest_contrast(pair: Rates) -> Contrast | None:
    """Find the two-by-two part of a pair's table where a change differs most between two strata.

    It must differ the same way in points and in log-odds: readers see the first, and the test the second.
    """
    label = pair.telling_classes()[0]
    rates = pair.longest_first().commonest([_LEVELS_SEARCHED] * 2)
    hits, sizes, observed = rates.counts[..., label], rates.sizes, rates.observed(label)
    misses = (sizes - hits).clip(min=0)
    smoothed = (hits + 1) / (sizes + 2)
    in_points = _crossed(observed, smoothed * (1 - smoothed) / (sizes + 2))
    in_odds = _crossed(np.log((hits + 0.5) / (misses + 0.5)), 1 / (hits + 0.5) + 1 / (misses + 0.5))
    solid = ~rates.thin[:, :, None] & ~rates.thin[:, None, :]
    usable = solid[:, None] & solid & np.triu(np.ones(solid.shape[1:], np.bool_), 1)
    score = np.where(usable, np.minimum(in_points, in_odds), 0).round(9)
    if score.max(initial=0) < 2:
        return None
    one, other, start, end = (int(at) for at in np.unravel_index(score.argmax(), score.shape))
    rows = sizes[:, start] + sizes[:, end]
    worth = np.where(solid[:, start, end], rows, 0)
    worth[[one, other]] = np.inf
    changes = {
        at: Change((rates.levels[0][at],), observed[at, start], observed[at, end], rows[at])
        for at in largest(worth, _MOST_STRATA).tolist()
        if worth[at]
    }
    large, small = sorted((changes[one], changes[other]), key=lambda change: -abs(change.end - change.start))
    held, moved = rates.names
    ends = rates.levels[1][start], rates.levels[1][end]
    return Contrast(moved, held, label, *ends, list(changes.values()), (large, small))


def departures(rates: Rates) -> Departures:
    """Find the cells that the lower terms explain worst, the worst first."""
    label = rates.telling_classes()[0]
    observed, expected, sizes = rates.observed(label), rates.expected(label), rates.sizes
    order = np.argsort(-abs(rates.surprise()[..., label]).round(6), axis=None, kind="stable")
    order = order[sizes.ravel()[order] > 0][:_MOST_CELLS]
    changes = []
    for cell in zip(*np.unravel_index(order, sizes.shape), strict=True):
        levels = tuple(names[at] for names, at in zip(rates.levels, cell, strict=True))
        changes.append(Change(levels, float(expected[cell]), float(observed[cell]), float(sizes[cell])))
    return Departures(rates.names, label, changes)


def _crossed(values: Floats, variances: Floats) -> Floats:
    """Give the z-score of each difference of differences, by (stratum, other stratum, start, end)."""
    change = values[:, None, :] - values[:, :, None]
    variance = variances[:, None, :] + variances[:, :, None]
    scores: Floats = (change[:, None] - change) / np.sqrt(variance[:, None] + variance)
    return scores
