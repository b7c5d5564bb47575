"""Score tuples by their interaction gain, in bits, for a lane of partners at a time.

A level's *excess* is the sum of n log(n / m) over its classes, where m is what their shares of all rows would
give it, less what chance adds to a level of its size. Summed over levels, excess(AB) - excess(A) - excess(B)
+ excess(no column) is the gain beyond chance, in nats times rows.

Each term is taken less n - m, which adds up to nothing. It is then small unless the level tells something,
and so single precision serves for any number of rows.
"""

import math
from typing import NamedTuple

import numpy as np

from interplay._arrays import Flags, Floats, Integers
from interplay._engine.vectors import (
    LANES,
    OCTAVES,
    ROUGHNESS,
    TERMS,
    Lanes,
    Singles,
    above,
    aligned,
    by_octaves,
    lanes,
    load,
    log,
    of_octave,
    quotient,
    rough_inverse,
    smaller,
    store,
    summed,
)
from interplay._jit import inlined, subroutine
from interplay._stats.chance import level_surplus

_MOST_ROWS = 2**OCTAVES - 2  # Larger levels all get the same from chance.
ROUNDING = 1e-6  # bits: about the most that a score is off
_TINY = 1e-20
_ALLOWANCE = 2e-4  # nats, for the rounding of a level's excess


class Scoring(NamedTuple):
    shares: Singles  # of the classes
    inverses: Singles
    chance: Singles  # what it adds to a level, by octaves of the level's rows plus one
    chance_range: Singles  # its least and its most in each octave, for a whole number of rows
    series: tuple[float, float, float]  # the factors of the sums in `joint_excess_range`
    drops: bool  # whether gaps take rows out, tuple by tuple

    @classmethod
    def of(cls, class_totals: Floats, *, drops: bool) -> "Scoring":
        total = float(class_totals.sum())
        shares = np.maximum(class_totals / total, 1e-12).astype(np.float32)
        chance, ends = np.zeros((TERMS, OCTAVES), np.float32), np.zeros((2, OCTAVES), np.float32)
        for octave in range(min(math.frexp(total + 2)[1], OCTAVES)):
            least = 2**octave - 1
            rows = np.unique(np.minimum(np.linspace(least, 2 * least + 1, 17).round(), total))
            # Any multiple of the rows cancels. This one makes up for the fall as a level nears the whole.
            surplus = level_surplus(class_totals, rows) + rows * (np.count_nonzero(class_totals) - 1) / (
                2 * total
            )
            terms = min(len(rows), TERMS)
            chance[-terms:, octave] = np.linalg.lstsq(np.vander((rows - least) / 2**octave, terms), surplus)[
                0
            ]
            steps = np.arange(max(min(2**octave, int(total) + 1 - least), 1)) / 2**octave
            added = np.polyval(chance[:, octave], steps)
            ends[:, octave] = added.min() - _ALLOWANCE, added.max() + _ALLOWANCE
        inverses = np.reciprocal(shares)
        q, p = inverses.tolist() if len(shares) == 2 else (0.0, 1.0)
        return cls(
            shares, inverses, chance, ends, ((p + q) / 2, (p * p - q * q) / 6, (p**3 + q**3) / 3), drops
        )


class Scored(NamedTuple):
    """The tables of one anchor with a panel's partners."""

    counts: Singles
    usable: Flags  # for each level of the anchor
    level_starts: Integers
    widths: Integers  # for each level, the partners that can use it


def workspace(classes: int, levels: int, partners: int) -> Singles:
    """`levels` is the most that an anchor or a partner has."""
    return aligned(2 * (partners + LANES) + (levels * (classes + 2) + classes) * LANES)


@inlined
def _excess(
    counts: Singles,
    at: int,
    stride: int,
    rows: int,
    count: int,
    usable: Flags,
    scoring: Scoring,
    work: Singles,
) -> Lanes:
    """Summed over `rows` of levels, less any that `usable` rules out. Classes lie `stride` apart."""
    shares, inverses, chance, _, _, _ = scoring
    classes, excess = len(shares), lanes(0)
    for row in range(rows):  # The divisions come first, so that no logarithm waits for one.
        total, is_usable = lanes(0), row >= len(usable) or usable[row]
        for label in range(classes * is_usable):
            total += load(counts, at + (row * classes + label) * stride, count)
        store(work, 2 * row * LANES, total)
        store(work, (2 * row + 1) * LANES, quotient(lanes(int(is_usable)), total + _TINY))
        excess -= by_octaves(chance, smaller(total, _MOST_ROWS) + 1)
    for label in range(classes):
        terms, inverse = lanes(0), lanes(inverses[label])
        for row in range(rows):
            lift = load(counts, at + (row * classes + label) * stride, count) * inverse
            lift *= load(work, (2 * row + 1) * LANES)
            terms += load(work, 2 * row * LANES) * (lift * log(lift) - (lift - 1))
        excess += terms * shares[label]
    return excess


@subroutine
def _margin_excess(margins: Singles, rows: int, usable: Flags, scoring: Scoring, work: Singles) -> Lanes:
    return _excess(margins, 0, LANES, rows, LANES, usable, scoring, work)


@inlined
def _spare(tables: Scored, classes: int, work: Singles) -> tuple[Singles, Singles, Singles]:
    """What follows the partners' terms in `work`: room for the classes, for a margin, and for `_excess`."""
    by_class = work[2 * (-(-tables.level_starts[1] // LANES) * LANES) :]
    margins = by_class[classes * LANES :]
    return by_class, margins, margins[max(len(tables.usable), len(tables.widths)) * classes * LANES :]


@subroutine
def keep_partners_terms(tables: Scored, at: int, scoring: Scoring, work: Singles) -> None:
    """For `partners_terms`. Without gaps, they are the same for all anchors."""
    counts, usable, level_starts, widths = tables
    classes, width, every, size = len(scoring.shares), level_starts[-1], usable[:0], lanes(0)
    by_class, margins, spare = _spare(tables, classes, work)
    for label in range(classes):
        of_class = lanes(0)
        for level in range(len(widths)):
            total, cell = lanes(0), label * width + level_starts[level] + at
            for row in range(len(usable)):
                total += load(counts, row * classes * width + cell, (widths[level] - at) * usable[row])
            store(margins, (level * classes + label) * LANES, total)
            of_class += total
        store(by_class, label * LANES, of_class)
        size += of_class
    own = _margin_excess(by_class, 1, every, scoring, spare)
    store(work, 2 * at, own - _margin_excess(margins, len(widths), every, scoring, spare))
    store(work, 2 * at + LANES, above(size, 0) / (size * math.log(2) + _TINY))


@inlined
def partners_terms(work: Singles, at: int) -> tuple[Lanes, Lanes]:
    """The excess of no column less the partner's, and the factor that turns an excess into bits."""
    return load(work, 2 * at), load(work, 2 * at + LANES)


@subroutine
def anchor_excess(tables: Scored, partner: int, scoring: Scoring, work: Singles) -> Lanes:
    """Without gaps it is the same for all partners, so the lanes take the anchor's levels."""
    counts, usable, level_starts, widths = tables
    classes, excess = len(scoring.shares), 0.0
    by_class, _, spare = _spare(tables, classes, work)
    for first in range(0, len(usable), LANES):
        rows = min(len(usable) - first, LANES)
        for label in range(classes):
            store(by_class, label * LANES, lanes(0))
        for row in range(rows):
            for label in range(classes):
                total, cell = np.float32(0), ((first + row) * classes + label) * level_starts[-1] + partner
                for level in range(len(widths)):
                    if widths[level] > partner:
                        total += counts[np.uint64(cell + level_starts[level])]
                by_class[np.uint64(label * LANES + row)] = total
        excess += summed(_margin_excess(by_class, 1, usable[:0], scoring, spare))
    return lanes(excess)


@subroutine
def anchor_excesses(tables: Scored, at: int, scoring: Scoring, work: Singles) -> Lanes:
    """For a lane of partners, whose gaps take different rows out."""
    counts, usable, level_starts, widths = tables
    _, margins, spare = _spare(tables, len(scoring.shares), work)
    for key in range(len(usable) * len(scoring.shares)):
        total = lanes(0)
        for level in range(len(widths)):
            total += load(counts, key * level_starts[-1] + level_starts[level] + at, widths[level] - at)
        store(margins, key * LANES, total)
    return _margin_excess(margins, len(usable), usable, scoring, spare)


@subroutine
def with_joint_excess(score: Lanes, tables: Scored, at: int, scoring: Scoring, work: Singles) -> Lanes:
    counts, usable, level_starts, widths = tables
    _, _, spare = _spare(tables, len(scoring.shares), work)
    for level in range(len(widths)):
        if widths[level] > at:
            cell, count = level_starts[level] + at, widths[level] - at
            score += _excess(counts, cell, level_starts[-1], len(usable), count, usable, scoring, spare)
    return score


@inlined
def joint_excess_range(tables: Scored, at: int, scoring: Scoring) -> tuple[Lanes, Lanes]:
    """Bounds that need no logarithm, for whole counts.

    With n = m (1 + u), a term is m times u^2 / 2 - u^3 / 6, and at most u^4 / 3 more.
    """
    counts, usable, level_starts, widths = tables
    shares, inverses, _, chance_range, series, _ = scoring
    classes, width = len(shares), level_starts[-1]
    squares = cubes = fourths = least = most = lanes(0)
    p, q = shares[classes - 1], shares[0]
    for level in range(len(widths)):
        cell, count = level_starts[level] + at - classes * width, widths[level] - at
        for row in range(len(usable) * (count > 0)):
            cell += classes * width
            if not usable[row]:
                continue
            if classes == 2:  # Both have the same u but for a factor, which comes in at the end.
                one, other = load(counts, cell, count), load(counts, cell + width, count)
                total, surplus = one + other, other * q - one * p
                u = surplus * rough_inverse(total + _TINY)
                square = surplus * u
                squares, cubes, fourths = squares + square, cubes + square * u, fourths + square * u * u
            else:
                total = lanes(0)
                for label in range(classes):
                    total += load(counts, cell + label * width, count)
                inverse = quotient(lanes(1), total + _TINY)
                for label in range(classes):
                    own = load(counts, cell + label * width, count) - total * shares[label]
                    u = own * inverse * inverses[label]
                    square = own * u
                    squares, cubes, fourths = squares + square, cubes + square * u, fourths + square * u * u
            size = smaller(total, _MOST_ROWS) + 1
            least, most = least + of_octave(chance_range, 0, size), most + of_octave(chance_range, 1, size)
    squares, fourths = squares * series[0], fourths * series[2]
    middle, allowance = squares - cubes * series[1], (squares + fourths) * ROUGHNESS
    return middle - allowance - most, middle + fourths + allowance - least
