"""Is a pair's interaction gain more than chance? docs/statistics.md gives the method and its reasons."""

import math
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from interplay._arrays import Floats, Integers
from interplay._jit import tight_kernel
from interplay._stats.chance import Association, Chance, association, shuffled
from interplay._stats.information import A, B, C, Counted, Y, ratio, tidy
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


class _Shuffle(NamedTuple):
    """What the gain's deviance would be if one variable were shuffled against the other two."""

    excess: Floats  # the counted deviance, less its mean under the shuffle
    log_p: Floats  # two-sided
    variance: Floats
    with_both: Chance  # for the shuffled variable's association with the other two together
    with_each: dict[int, Chance]  # and with each of them alone


def gain_test(counted: Counted) -> GainTest:
    """The steps are numbered as in "The gain's test" of docs/statistics.md."""
    contingency, delta_variance = _moments(counted)
    # Steps 1 and 2: each variable is shuffled in turn.
    of_a = _shuffle(counted, A, (B, Y), contingency[B | Y])
    of_b = _shuffle(counted, B, (Y, A), contingency[A | Y])
    of_y = _shuffle(counted, Y, (A, B), contingency[A | B])
    # Step 3: the shuffle that explains most has the last word.
    excess, log_p = _weakest_verdict(counted, (of_a, of_b, of_y))

    # Step 4: synergy and redundancy may cancel, which no shuffle covers.
    ab = association(counted, A, B, of_a.with_each[B])
    by = association(counted, B, Y, of_b.with_each[Y])
    ay = association(counted, Y, A, of_y.with_each[A])
    weakest_log_p = np.max([ab.log_p, by.log_p, ay.log_p], axis=0)
    capped = np.minimum(delta_variance, _hidden_variance(counted, (ab, by, ay)))
    log_p = np.maximum(log_p, _wald(excess, np.where(weakest_log_p < _ASSOCIATED, delta_variance, capped)))
    # Step 5: a true gain below zero needs all three associations. Else the table merely fits too well.
    log_p = np.where(excess < 0, np.maximum(log_p, weakest_log_p), log_p)

    adjusted = tidy(ratio(excess, counted.deviance_per_bit))
    null_variance = np.min([of_a.variance, of_b.variance, of_y.variance], axis=0)
    below, above = _interval(counted, excess, delta_variance, null_variance, of_y.with_both.unit)
    adds_log_p = [_adds_nothing(counted, A, B, of_y), _adds_nothing(counted, B, A, of_y)]
    return GainTest(
        adjusted=adjusted,
        low=adjusted - below,
        high=adjusted + above,
        log_p=log_p,
        joint=association(counted, A | B, Y, of_y.with_both).bits,
        confounder_log_p=np.maximum(adds_log_p, ab.log_p).T,
    )


def triple_gain(information: Callable[[int], Floats]) -> Floats:
    """What three columns tell, less what each does and less their pairs' gains where those are positive."""
    alone = {axis: information(axis) for axis in (A, B, C)}
    pairs = (information(one | other) - alone[one] - alone[other] for one, other in combinations(alone, 2))
    return tidy(information(A | B | C) - sum(alone.values()) - sum(np.maximum(gain, 0) for gain in pairs))


def _shuffle(counted: Counted, moved: int, fixed: tuple[int, int], contingency: Floats) -> _Shuffle:
    """`contingency` is that of the two `fixed` variables."""
    one, other = fixed
    with_both = shuffled(counted, moved, one | other)
    with_each = {axis: shuffled(counted, moved, axis) for axis in fixed}
    mean = with_both.deviance - with_each[one].deviance - with_each[other].deviance
    excess = counted.gain(A, B) * counted.deviance_per_bit - mean
    df = np.maximum(1, mean / with_both.stretch + 2 * (counted.occupied(moved) - 1) * contingency)
    log_p = math.log(2) + log_chi_square_tail(df + np.abs(excess) / with_both.stretch, df)
    return _Shuffle(excess, log_p, 2 * np.maximum(mean * with_both.unit, 1), with_both, with_each)


def _weakest_verdict(counted: Counted, shuffles: Sequence[_Shuffle]) -> tuple[Floats, Floats]:
    """The excess nearest zero, or zero where the shuffles differ in sign; and the largest p-value."""
    excesses = [shuffle.excess for shuffle in shuffles]
    excess = np.clip(0, np.min(excesses, axis=0), np.max(excesses, axis=0))
    is_balanced = counted.information(A, B) == 0  # Such columns share nothing, so cannot be redundant.
    excess = np.where(is_balanced, np.maximum(excess, 0), excess)
    log_p = np.max([shuffle.log_p for shuffle in shuffles], axis=0)
    return excess, np.where(excess == 0, 0, np.minimum(log_p, 0))


def _hidden_variance(counted: Counted, associations: Sequence[Association]) -> Floats:
    """The most that the two strongest associations can hide, where the third does not show."""
    _, middle, strongest = np.sort([np.maximum(own.bits, 0) for own in associations], axis=0)
    return _HIDDEN * ratio(middle * strongest * counted.deviance_per_bit**2, counted.totals)


def _wald(estimate: Floats, variance: Floats) -> Floats:
    return log_chi_square_tail(estimate**2 / np.maximum(variance, 1e-9), np.ones(len(estimate)))


def _interval(
    counted: Counted, excess: Floats, delta_variance: Floats, null_variance: Floats, unit: Floats
) -> tuple[Floats, Floats]:
    """How far the 95% interval reaches below the adjusted gain, and above it, in bits."""
    # The plug-in variance counts a dense table's noise twice: once as noise, and once as if it were signal.
    # In a sparse table it falls short by about as much, since empty cells add nothing to it.
    cells = counted.occupied(A | B) * counted.occupied(Y)
    denseness = ratio(counted.totals, counted.totals + _HALF_DENSE * cells)
    variance = np.maximum(delta_variance - denseness * null_variance, null_variance)
    margin = ratio(_NORMAL_95 * np.sqrt(variance), counted.deviance_per_bit)
    # A larger gain has a larger variance, so the interval reaches further away from zero than towards it.
    outward = ratio(_NORMAL_95**2 * unit, counted.deviance_per_bit)
    return margin + outward * (excess < 0), margin + outward * (excess > 0)


def _adds_nothing(counted: Counted, column: int, given: int, of_y: _Shuffle) -> Floats:
    """The log p-value of I(column; Y | given) = 0."""
    unit = of_y.with_both.unit
    deviance = counted.information(column, Y, given) * counted.deviance_per_bit
    mean = of_y.with_both.deviance - of_y.with_each[given].deviance
    return log_chi_square_tail(deviance / unit, np.maximum(1, mean / unit))


def _moments(counted: Counted) -> tuple[dict[int, Floats], Floats]:
    """Pearson's mean square contingency of each two axes; and the deviance's variance by the delta method."""
    two_way = B | Y, A | Y, A | B
    contingency, spread = np.zeros((3, len(counted))), np.zeros(len(counted))
    cells, _, shapes = counted.tables
    squares = cells if counted.squares is None else counted.squares.tables.cells
    singles = tuple(counted.margin(axes).cells for axes in (A, B, Y))
    doubles = tuple(counted.margin(axes).cells for axes in two_way)
    mean = counted.gain(A, B) * math.log(2)
    _add_moments(cells, squares, shapes, singles, doubles, counted.totals, mean, contingency, spread)
    return dict(zip(two_way, np.maximum(contingency - 1, 0), strict=True)), 4 * spread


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
