"""What chance adds to information: the exact mean of a deviance when there is nothing to find.

A cell that expects m rows and holds a random h adds E[h log h] - m log m, its *surplus*, to half the
deviance. The law of h is hypergeometric under a shuffle.
"""

import math
from typing import NamedTuple

import numpy as np

from interplay._arrays import Floats, Integers
from interplay._jit import kernel, subroutine
from interplay._stats.information import Counted, ratio
from interplay._stats.tails import log_deviance_tail

_SERIES_FROM = 12.0  # From this mean, the series is right to 1e-4.
_N_LOG_N = np.arange(128) * np.log(np.maximum(np.arange(128), 1))
_REMEMBERED = 64


class Chance(NamedTuple):
    deviance: Floats  # its mean under the shuffle
    df: Floats
    unit: Floats  # what one degree of freedom adds to it: 1, but for sampling weights

    @property
    def stretch(self) -> Floats:
        """The scale of the chi-square that stands for the deviance, as in `log_deviance_tail`."""
        return np.maximum(ratio(self.deviance, self.df), self.unit)


class Association(NamedTuple):
    bits: Floats  # the information beyond chance
    log_p: Floats  # of independence


def shuffled(counted: Counted, moved: int, fixed: int) -> Chance:
    """The deviance between two sets of axes when the `moved` one is shuffled. Weights stay in their rows."""
    one, other = counted.margin(moved), counted.margin(fixed)
    squares = other if counted.squares is None else counted.squares.margin(fixed)
    sums = np.zeros((2, len(counted)))
    _shuffled(one.cells, one.starts, other.cells, other.starts, squares.cells, counted.totals, sums)
    df = np.maximum(counted.occupied(moved) - 1, 0) * (counted.occupied(fixed) - 1)
    return Chance(2 * sums[0], df, ratio(sums[1], sums[0], 1.0))


def association(counted: Counted, one: int, other: int, chance: Chance) -> Association:
    """Test two sets of axes against `chance`."""
    deviance = counted.information(one, other) * counted.deviance_per_bit
    log_p = log_deviance_tail(deviance / chance.unit, chance.deviance / chance.unit, chance.df)
    return Association(ratio(deviance - chance.deviance, counted.deviance_per_bit), log_p)


def target_information(counted: Counted, axes: int) -> Floats:
    """What a set of axes tells about the target beyond a shuffle of it, in bits."""
    chance = shuffled(counted, counted.target, axes).deviance
    return counted.information(axes, counted.target) - ratio(chance, counted.deviance_per_bit)


def level_surplus(class_totals: Floats, sizes: Floats) -> Floats:
    """The surplus of a level of each size under a shuffled target, summed over the classes."""
    total, count = class_totals.sum(), len(sizes)
    sums = np.zeros((2, count))
    classes, class_starts = np.tile(class_totals, count), np.arange(count + 1) * len(class_totals)
    _shuffled(classes, class_starts, sizes, np.arange(count + 1), sizes, np.full(count, total), sums)
    return np.asarray(sums[0])


@subroutine
def _whole_surplus(draws: float, marked: float, total: float) -> float:
    """For a whole number of draws, by summing over the law. It is built upwards, so needs no factorials."""
    mean = draws * marked / total
    if mean <= 0:
        return 0.0
    count = max(0, math.ceil(draws + marked - total - 1e-9))
    weight, weights, terms = 1.0, 0.0, 0.0
    while weight > 1e-11 * weights and count < len(_N_LOG_N):
        weights += weight
        terms += weight * _N_LOG_N[count]
        weight *= (draws - count) * (marked - count) / ((count + 1) * (total - draws - marked + count + 1))
        count += 1
    return terms / weights - mean * math.log(mean)


@subroutine
def _surplus(draws: float, marked: float, total: float) -> float:
    """Of the marked rows among those drawn. Between whole numbers it is interpolated."""
    share, drawn = marked / total, draws / total
    mean = draws * share
    if mean >= _SERIES_FROM:
        # Taylor's series of h log h about the mean, with the cumulants of h.
        second = (1 - share) * (1 - drawn) * total / (total - 1)
        third = second * (1 - 2 * share) * (1 - 2 * drawn)
        fourth = second * (1 - 6 * share * (1 - share)) * (1 - 6 * drawn * (1 - drawn))
        next_order = fourth / 12 - second * third / 2 + second**3 / 2
        return second / 2 + (second**2 / 4 - third / 6 + next_order / mean) / mean
    few_draws, few_marked, whole = np.floor(draws), np.floor(marked), np.ceil(total - 1e-9)
    surplus = 0.0
    for more_draws in range(1 + (draws > few_draws)):
        for more_marked in range(1 + (marked > few_marked)):
            weight = (1 - abs(few_draws + more_draws - draws)) * (1 - abs(few_marked + more_marked - marked))
            surplus += weight * _whole_surplus(
                min(few_draws + more_draws, whole), min(few_marked + more_marked, whole), whole
            )
    return surplus


@kernel
def _shuffled(
    moved: Floats,
    moved_starts: Integers,
    fixed: Floats,
    fixed_starts: Integers,
    squares: Floats,
    totals: Floats,
    sums: Floats,
) -> None:
    known = np.empty(_REMEMBERED)  # A sparse table's fixed levels have few different sizes.
    for index in range(len(totals)):
        for size in range(_REMEMBERED):
            known[size] = -1.0
        for level in range(fixed_starts[index], fixed_starts[index + 1]):
            if squares[level] <= 0:
                continue
            # Weighted rows act as Kish's effective number of them, each with this weight.
            unit = squares[level] / fixed[level]
            rows = fixed[level] / unit
            slot = int(rows) if unit == 1 and rows < _REMEMBERED and rows == int(rows) else 0
            if slot == 0 or known[slot] < 0:
                surplus = 0.0
                for other in range(moved_starts[index], moved_starts[index + 1]):
                    surplus += _surplus(rows, moved[other] / unit, totals[index] / unit)
                known[slot] = surplus
            sums[0, index] += unit * known[slot]
            sums[1, index] += unit * unit * known[slot]
