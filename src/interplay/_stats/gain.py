"""Is a pair's interaction gain more than chance? docs/statistics.md gives the method and its reasons."""

import math
from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np

from interplay._arrays import Floats, Integers
from interplay._jit import tight_kernel
from interplay._stats.chance import association, shuffled
from interplay._stats.information import A, B, Counted, Y, ratio, tidy
from interplay._stats.tails import log_chi_square_tail

_NORMAL_95 = 1.959964
_HALF_DENSE = 20  # rows in a cell
_ASSOCIATED = math.log(0.15)
_HIDDEN = 6  # 4 in a 2 x 2 x 2 table with known strengths; the rest allows for their being estimates.


class GainTest(NamedTuple):
    adjusted: Floats  # bits, as are the ends of the interval
    low: Floats
    high: Floats
    log_p: Floats
    joint: Floats  # I(AB;Y) beyond chance
    # For A and for B, a log p-value against "it is unrelated to the other column, or adds nothing to it".
    confounder_log_p: Floats


def gain_test(counted: Counted) -> GainTest:
    deviance = counted.gain(A, B) * counted.deviance_per_bit
    contingency, spread = _moments(counted)
    excesses, log_ps, noises, two_way = [], [], [], []
    for (moved, one, other), tie in zip(((A, B, Y), (B, Y, A), (Y, A, B)), contingency, strict=True):
        both, first, second = (shuffled(counted, moved, fixed) for fixed in (one | other, one, other))
        mean = both.deviance - first.deviance - second.deviance
        df = np.maximum(1, mean / both.stretch + 2 * (counted.occupied(moved) - 1) * tie)
        excesses.append(deviance - mean)
        log_ps.append(math.log(2) + log_chi_square_tail(df + np.abs(deviance - mean) / both.stretch, df))
        noises.append(2 * np.maximum(mean * both.unit, 1))
        two_way.append(association(counted, moved, one, first))

    # The shuffles must agree on the sign, and the one that explains most has the last word.
    excess = np.clip(0, np.min(excesses, axis=0), np.max(excesses, axis=0))
    excess = np.where(counted.information(A, B) > 0, excess, np.maximum(excess, 0))  # a balanced design
    log_p = np.where(excess == 0, 0, np.minimum(np.max(log_ps, axis=0), 0))
    # No shuffle covers three associated variables whose synergy and redundancy cancel, but the delta method
    # does. Even where the weakest association does not show, the other two can hide one of their product.
    information, association_log_p = np.moveaxis(np.array(two_way), 1, 0)
    strongest = np.sort(np.maximum(information, 0), axis=0)[1:].prod(axis=0)
    hidden = _HIDDEN * ratio(strongest * counted.deviance_per_bit**2, counted.totals)
    variance = np.where(association_log_p.max(axis=0) < _ASSOCIATED, spread, np.minimum(spread, hidden))
    wald = ratio(excess**2, np.maximum(variance, 1e-9))
    log_p = np.maximum(log_p, log_chi_square_tail(wald, np.ones(len(counted))))
    # A true gain below zero needs all three associations. Without them the table merely fits too well.
    log_p = np.where(excess < 0, np.maximum(log_p, association_log_p.max(axis=0)), log_p)

    # The plug-in variance counts a dense table's noise twice: once as noise, and once as if it were signal.
    # In a sparse table it falls short by about as much, since empty cells add nothing to it.
    cells = counted.occupied(A | B) * counted.occupied(Y)
    denseness = ratio(counted.totals, counted.totals + _HALF_DENSE * cells)
    noise = np.min(noises, axis=0)
    margin = ratio(
        _NORMAL_95 * np.sqrt(np.maximum(spread - denseness * noise, noise)), counted.deviance_per_bit
    )
    adjusted = tidy(ratio(excess, counted.deviance_per_bit))
    # A larger gain has a larger variance, so the interval reaches further away from zero than towards it.
    outward = np.sign(excess) * ratio(_NORMAL_95**2 * both.unit, counted.deviance_per_bit)
    low, high = adjusted - margin + np.minimum(outward, 0), adjusted + margin + np.maximum(outward, 0)

    # From here on, the chances are those of the last shuffle, the target's.
    confounder_log_p = []
    for column, rest, chance in ((A, B, second), (B, A, first)):
        added = counted.information(column, Y, rest) * counted.deviance_per_bit / both.unit
        added_df = np.maximum(1, (both.deviance - chance.deviance) / both.unit)
        confounder_log_p.append(np.maximum(log_chi_square_tail(added, added_df), association_log_p[0]))
    joint = association(counted, A | B, Y, both)[0]
    return GainTest(adjusted, low, high, log_p, joint, np.array(confounder_log_p).T)


def triple_gain(information: Callable[[int], Floats]) -> Floats:
    """What three columns tell, less what each does and less their pairs' gains where those are positive."""
    alone = {axis: information(axis) for axis in (1, 2, 4)}
    pairs = (information(one | other) - alone[one] - alone[other] for one, other in combinations(alone, 2))
    return tidy(information(7) - sum(alone.values()) - sum(np.maximum(gain, 0) for gain in pairs))


def _moments(counted: Counted) -> tuple[Floats, Floats]:
    """Pearson's mean square contingency of BY, AY and AB; and the deviance's variance by the delta method."""
    contingency, spread = np.zeros((3, len(counted))), np.zeros(len(counted))
    cells, _, shapes = counted.tables
    squares = cells if counted.squares is None else counted.squares.tables.cells
    singles = tuple(counted.margin(axes).cells for axes in (A, B, Y))
    doubles = tuple(counted.margin(axes).cells for axes in (B | Y, A | Y, A | B))
    mean = counted.gain(A, B) * math.log(2)
    _add_moments(cells, squares, shapes, singles, doubles, counted.totals, mean, contingency, spread)
    return np.maximum(contingency - 1, 0), 4 * spread


@tight_kernel
def _add_moments(
    cells: Floats,
    squares: Floats,
    shapes: Integers,
    singles: tuple[Floats, ...],
    doubles: tuple[Floats, ...],
    totals: Floats,
    mean: Floats,
    contingency: Floats,
    spread: Floats,
) -> None:
    of_a, of_b, of_y = singles
    of_by, of_ay, of_ab = doubles
    cell = 0
    for index in range(len(shapes)):
        a_levels, b_levels, classes = shapes[index, 0], shapes[index, 1], shapes[index, 2]
        for a in range(a_levels):
            for b in range(b_levels):
                for y in range(classes):
                    count = cells[cell]
                    if count > 0:
                        by_lift = of_by[b * classes + y] / of_b[b] / of_y[y]
                        ay_lift = of_ay[a * classes + y] / of_a[a] / of_y[y]
                        ab = of_ab[a * b_levels + b]
                        contingency[0, index] += count * by_lift
                        contingency[1, index] += count * ay_lift
                        contingency[2, index] += count * ab / of_a[a] / of_b[b]
                        pointwise = math.log(count / ab / (of_y[y] * ay_lift * by_lift * totals[index]))
                        spread[index] += squares[cell] * (pointwise - mean[index]) ** 2
                    cell += 1
        of_a, of_b, of_y = of_a[a_levels:], of_b[b_levels:], of_y[classes:]
        of_by, of_ay, of_ab = (
            of_by[b_levels * classes :],
            of_ay[a_levels * classes :],
            of_ab[a_levels * b_levels :],
        )
