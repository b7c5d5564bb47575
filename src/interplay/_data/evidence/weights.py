"""Tell what a `sample_weight` holds, which scikit-learn leaves open: counts of rows, or sampling weights."""

from dataclasses import replace
from fractions import Fraction
from math import lcm

import numpy as np
import pandas as pd

from interplay._arrays import Floats
from interplay._data.evidence.cells import Cells
from interplay._data.evidence.copies import BY_CHANCE, MANY_ROWS, Repeats
from interplay._data.response import Response
from interplay._data.summary import is_whole

_FEW_REPEATS = 8  # A record that stands for more, on average, stands for people who were not asked.
_FINEST_UNIT, _LARGEST_COUNT = 10_000, 1e12  # the most cases in the lightest row, and in any
_LIGHTEST = 1e-100  # Weights get squared, and must not vanish.


def at_first_sight(response: Response, given: Floats) -> Response:
    """Until the cells are known, weights are counts if they are whole, or a multiple of whole numbers."""
    if (given == 1).all():
        return replace(response, weights=None, weighting="none")
    counts = given if _are_whole(given) else _in_lowest_terms(given)
    return (
        _sampled(response, given)
        if counts is None
        else replace(response, weights=counts, weighting="frequency")
    )


def settled_weights(cells: Cells, given: Floats) -> Response | None:
    """Decide on the `given` weights, which the response has `at_first_sight`. None if that stands."""
    if (response := cells.response).weights is None:
        return None
    repeats = Repeats(cells)
    is_each_once = len(repeats) == len(cells)
    if is_each_once and repeats.twins_by_target.mean() >= BY_CHANCE:
        # An aggregated table: like rows have several targets, each on one line.
        if response.weighting == "frequency":
            return None
        return replace(
            response,
            weights=(given / np.quantile(given, 0.1)).clip(_LIGHTEST, _LARGEST_COUNT),
            weighting="frequency",
        )
    if response.weighting == "weight":
        return None
    if _are_whole(given) and len(cells) < (MANY_ROWS if is_each_once else MANY_ROWS / 2):
        return None  # A short table of counts, such as a rule's cases.
    counts = _in_lowest_terms(given)
    if counts is None or counts @ counts > _FEW_REPEATS * counts.sum() or _go_by_class(cells, counts):
        return _sampled(response, given)
    return None if np.array_equal(counts, cells.counts) else replace(response, weights=counts)


def _sampled(response: Response, given: Floats) -> Response:
    if (given == given[0]).all():
        return replace(response, weights=None, weighting="none")
    return replace(response, weights=np.maximum(given / given.max(), _LIGHTEST), weighting="weight")


def _are_whole(weights: Floats) -> bool:
    return bool(weights.max() < _LARGEST_COUNT) and is_whole(weights)


def _go_by_class(cells: Cells, weights: Floats) -> bool:
    classes = cells.target * cells.response.family.has_classes
    return bool((pd.Series(weights).groupby(classes).nunique() == 1).all())


def _in_lowest_terms(weights: Floats) -> Floats | None:
    if weights.max() / _LARGEST_COUNT > weights.min():
        return None
    ratios, unit = weights / weights.min(), 1
    while (off := np.abs(ratios * unit - (ratios * unit).round()) > 1e-13 * ratios * unit).any():
        denominator = Fraction(ratios[off].min()).limit_denominator(_FINEST_UNIT).denominator
        if unit % denominator == 0 or (unit := lcm(unit, denominator)) > _FINEST_UNIT:
            return None
    return np.asarray((ratios * unit).round())
