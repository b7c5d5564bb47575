"""Cut a pair's cells into the few groups that tell most, with the main effects refitted beside them.

Merging cells that miss alike would not do: the main effects smear one cell's excess over its row and its
column. So groups are rectangles, judged by the score test of their indicators, and then merged.
"""

import math
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from interplay._arrays import Flags, Floats, Integers
from interplay._stats.information import ratio

MOST_GROUPS = 12
_STARTS, _TURNS, _MOST_UNASKED = 8, 3, 5
_CUT, _LEVEL = 4.0, 2.0  # what each must add to the statistic
_DEPENDENT = 1e-3  # of a group's own information
_AS_GOOD = 0.97
_ROWS_BESIDE = 20


class Cells(NamedTuple):
    """The arrays are (levels of one column, levels of the other), in units of the dispersion."""

    score: Floats
    information: Floats  # (cells, cells): what the main effects leave of it
    own: Floats  # each cell's information, were there nothing else
    means: Floats  # on the link's scale
    rows: Floats  # zero where a level has no name
    on_scale: tuple[int, int]  # how many of each column's first levels are ordered


class _Rectangle(NamedTuple):
    gain: float  # less the cost of its sides
    sides: tuple[Flags, Flags]


def best_groups(cells: Cells, count: int | None, least_rows: float) -> tuple[Integers, float]:
    """Each cell's group, of which 0 is the largest; and their statistic, less what their choice costs."""
    groups, left, worth = np.zeros(cells.rows.shape, np.int64), cells, 0.0
    bar = 2 * math.log(cells.rows.size) + 4
    for made in range(1, max(count or 0, _MOST_UNASKED)):
        within = [groups == group for group in range(made)]
        found = [_best_rectangle(left, own, least_rows) for own in within]
        best = int(np.argmax([np.float32(own.gain) for own in found]))
        if found[best].gain == -np.inf or (made >= (count or 2) and found[best].gain < bar):
            break
        chosen = _plainest(left, within[best], found[best].sides, least_rows)
        groups[chosen], worth = made, worth + found[best].gain - bar * (made > 1)
        shared = left.information @ chosen.ravel()
        slopes = shared / (shared @ chosen.ravel())
        left = left._replace(
            score=left.score - slopes.reshape(groups.shape) * left.score[chosen].sum(),
            information=left.information - np.outer(slopes, shared),
        )
    while len(labels := np.unique(groups)) > 2:
        merged = [np.where(groups == later, first, groups) for first, later in combinations(labels, 2)]
        kept = max(merged, key=lambda own: np.float32(_statistic(cells, own)))
        if len(labels) <= (count or len(labels)) and (
            count or _statistic(cells, groups) - _statistic(cells, kept) > _CUT
        ):
            break
        groups = kept
    labels = np.unique(groups)
    largest = max(labels, key=lambda label: np.float32(cells.rows[groups == label].sum()))
    numbers = np.zeros(groups.max() + 1, np.int64)
    numbers[labels[labels != largest]] = np.arange(1, len(labels))
    return numbers[groups] * _named(cells), worth


def _named(cells: Cells) -> Flags:
    return np.outer(cells.rows.any(axis=1), cells.rows.any(axis=0))


def _statistic(cells: Cells, groups: Integers) -> float:
    members = (groups.ravel() == np.unique(groups)[1:, None]).astype(np.float64)
    score = members @ cells.score.ravel()
    return float(score @ np.linalg.lstsq(members @ cells.information @ members.T, score)[0])


def _best_rectangle(cells: Cells, within: Flags, least_rows: float) -> _Rectangle:
    """Hold one side, choose the other, and take turns, from a few starts."""
    best, within = _Rectangle(-np.inf, (within[:, 0], within[0])), within & _named(cells)
    tried = set()
    for start in _starts(cells, within):
        sides = [np.zeros(len(within), bool), start]
        for axis in [0, 1] * _TURNS:
            if (key := (axis, sides[1 - axis].tobytes())) in tried:
                break
            tried.add(key)
            gain, sides[axis] = _best_side(cells, within, axis, sides, least_rows)
            gain -= float(_cost(sides[1 - axis][None], cells.on_scale[1 - axis])[0])
            if np.float32(gain) > np.float32(best.gain):
                best = _Rectangle(gain, (sides[0], sides[1]))
    return best


def _starts(cells: Cells, within: Flags) -> list[Flags]:
    """Sides for the second column: its most striking levels, and stretches of its scale."""
    levels, ordered = np.arange(within.shape[1]), cells.on_scale[1]
    striking = (ratio(cells.score**2, cells.own) * within).max(axis=0).astype(np.float32)
    starts = [levels == level for level in np.argsort(-striking, kind="stable")[:_STARTS]]
    cuts = np.unique((ordered * np.array([0.15, 0.5, 0.85])).astype(int)) if ordered else ()
    halves = [side for cut in cuts for side in (levels < cut, (cut <= levels) & (levels < ordered))]
    return [*starts[: _STARTS - len(halves)], *halves, levels < len(levels) / 2]


def _best_side(
    cells: Cells, within: Flags, axis: int, sides: list[Flags], least_rows: float
) -> tuple[float, Flags]:
    held = within * (sides[1] if axis == 0 else sides[0][:, None])
    score, own, rows = ((one * held).sum(axis=1 - axis) for one in (cells.score, cells.own, cells.rows))
    places, members = np.flatnonzero(held), np.eye(len(score))[np.nonzero(held)[axis]]
    information = members.T @ cells.information[np.ix_(places, places)] @ members
    choices = _choices(ratio(score, information.diagonal()), cells.on_scale[axis], sides[axis])
    choices &= _named(cells).any(axis=1 - axis)
    variances, inside = (choices @ information * choices).sum(axis=1), choices @ rows
    is_allowed = np.minimum(inside, cells.rows[within].sum() - inside) >= least_rows
    is_allowed &= variances > _DEPENDENT * (choices @ own)
    # With next to nothing beside it along either side, a rectangle would be a main effect.
    along = cells.rows.compress(sides[1 - axis], 1 - axis).sum(axis=1 - axis)
    beside = np.minimum(choices @ (cells.rows.sum(axis=1 - axis) - along), ~choices @ along)
    is_allowed &= beside >= min(least_rows, _ROWS_BESIDE)
    gains = ratio((choices @ score) ** 2, variances) - _cost(choices, cells.on_scale[axis])
    gains = np.where(is_allowed, gains, -np.inf)
    best = int(gains.astype(np.float32).argmax())
    return float(gains[best]), choices[best]


def _choices(effects: Floats, ordered: int, present: Flags) -> Flags:
    """Stretches of a scale, or the levels above or below some effect; and the present ones, but for one."""
    levels = np.arange(len(effects))
    single = levels[ordered:, None] == levels
    if ordered:
        low, high = np.triu_indices(ordered)
        runs = (low[:, None] <= levels) & (levels <= high[:, None])
        if (apart := present & (levels >= ordered)).any():
            runs = np.vstack([runs, runs | apart])
    else:
        lower = np.argsort(np.argsort(effects.astype(np.float32), kind="stable")) <= levels[:, None]
        runs = np.vstack([lower, ~lower])
    return np.vstack([single, runs, single ^ present])


def _cost(sides: Flags, ordered: int) -> Floats:
    cuts = (sides[:, 1:ordered] != sides[:, : max(ordered - 1, 0)]).sum(axis=1)
    others = sides[:, ordered:].sum(axis=1)
    others = others if ordered else np.minimum(others, sides.shape[1] - others)
    return np.asarray(_CUT * np.maximum(cuts - 1, 0) + _LEVEL * np.maximum(others - (not ordered), 0))


def _plainest(cells: Cells, within: Flags, sides: tuple[Flags, Flags], least_rows: float) -> Flags:
    """Beside main effects, a rectangle may say the same as the three that its sides' complements make.

    The exception among those is small, and lies far from the others.
    """
    first, second = sides
    corners = [np.outer(*own) & within & _named(cells) for own in product((first, ~first), (second, ~second))]
    gains, rows, means = np.zeros((3, len(corners)))
    for at, corner in enumerate(corners):
        variance, own = corner.ravel() @ cells.information @ corner.ravel(), cells.own[corner].sum()
        rows[at], means[at] = cells.rows[corner].sum(), (cells.means * cells.own)[corner].sum() / (own or 1)
        if min(rows[at], cells.rows[within].sum() - rows[at]) >= least_rows and variance > _DEPENDENT * own:
            gains[at] = cells.score[corner].sum() ** 2 / variance + 1
    alike = np.flatnonzero((gains > 0) & (gains >= _AS_GOOD * gains[0]))
    # A corner leaves to the main effects the steps from the opposite one to the other two.
    steps = np.abs(means[[alike ^ 1, alike ^ 2]] - means[alike ^ 3]).sum(axis=0)
    costs = rows[alike] * (steps + abs(means @ [1, -1, -1, 1]))
    return corners[int(alike[costs.astype(np.float32).argmin()])]
