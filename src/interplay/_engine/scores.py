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
    TERMS,
    Lanes,
    Singles,
    above,
    aligned,
    by_octaves,
    lanes,
    load,
    log,
    quotient,
    smaller,
    store,
)
from interplay._jit import inlined, subroutine
from interplay._stats.chance import level_surplus

_MOST_ROWS = 2**OCTAVES - 2  # Larger levels all get the same from chance.
ROUNDING = 1e-6  # bits: about the most that a score is off
_TINY = 1e-20


class Scoring(NamedTuple):
    shares: Singles  # of the classes
    inverses: Singles
    chance: Singles  # what it adds to a level, by octaves of the level's rows plus one
    drops: bool  # whether gaps take rows out, tuple by tuple

    @classmethod
    def of(cls, class_totals: Floats, *, drops: bool) -> "Scoring":
        total = float(class_totals.sum())
        shares = np.maximum(class_totals / total, 1e-12).astype(np.float32)
        chance = np.zeros((TERMS, OCTAVES), np.float32)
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
        return cls(shares, np.reciprocal(shares), chance, drops)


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
    shares, inverses, chance, _ = scoring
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


@subroutine
def score_anchor(
    counts: Singles,
    usable: Flags,
    level_starts: Integers,
    widths: Integers,
    first: int,
    is_fresh: bool,
    scoring: Scoring,
    work: Singles,
    scores: Singles,
) -> None:
    """Write the scores of the partners from `first` on. `usable` has an entry for each level of the anchor.

    Unless it `is_fresh`, `work` has the partners' own terms from an earlier anchor of the tile.
    """
    classes, partners, width = len(scoring.shares), level_starts[1], level_starts[-1]
    rows, levels, room = len(usable), len(widths), -(-partners // LANES) * LANES
    own_terms, to_bits, by_class = work, work[room:], work[2 * room :]
    margins, every = by_class[classes * LANES :], usable[:0]
    spare = margins[max(rows, levels) * classes * LANES :]
    of_anchor = lanes(0)  # Without gaps, it is the same for all partners.
    for at in range(first, partners, LANES):
        if is_fresh or scoring.drops:
            size = lanes(0)
            for label in range(classes):
                of_class = lanes(0)
                for level in range(levels):
                    total, cell = lanes(0), label * width + level_starts[level] + at
                    for row in range(rows):
                        total += load(
                            counts, row * classes * width + cell, (widths[level] - at) * usable[row]
                        )
                    store(margins, (level * classes + label) * LANES, total)
                    of_class += total
                store(by_class, label * LANES, of_class)
                size += of_class
            own = _margin_excess(by_class, 1, every, scoring, spare)
            store(own_terms, at, own - _margin_excess(margins, levels, every, scoring, spare))
            store(to_bits, at, above(size, 0) / (size * math.log(2) + _TINY))
        if at == first or scoring.drops:
            for key in range(rows * classes):
                total = lanes(0)
                for level in range(levels):
                    total += load(counts, key * width + level_starts[level] + at, widths[level] - at)
                store(margins, key * LANES, total)
            of_anchor = _margin_excess(margins, rows, usable, scoring, spare)
        score = load(own_terms, at) - of_anchor
        for level in range(levels):
            if widths[level] > at:
                cell = level_starts[level] + at
                score += _excess(counts, cell, width, rows, widths[level] - at, usable, scoring, spare)
        store(scores, at, score * load(to_bits, at))
