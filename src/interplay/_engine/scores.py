"""Score every tuple of a tile by its interaction gain, in bits.

A column's *excess* is the sum of n log n over its cells with the class, less a term for each level's total.
With t log t as that term, excess(AB) - excess(A) - excess(B) + excess(no column) is the gain as counted,
in nats times rows. Adding what chance gives a level of t rows to that term corrects the gain for free.
"""

import math
from typing import Any

import numpy as np

from interplay._arrays import Counts, Flags, Floats, Integers
from interplay._engine.tile import Tile
from interplay._jit import inlined, kernel, subroutine

TABLED_ROWS = 1 << 17


class GainScorer:
    """`chance[t]` is what chance adds to a level of t rows; its last entry serves all larger levels."""

    def __init__(self, chance: Floats, rows: float, drops: bool) -> None:
        counts = np.arange(len(chance), dtype=np.float64)
        self._tabled = rows < len(chance)
        self._drops = drops
        self._terms = np.empty((3, len(chance)))
        self._terms[0] = counts * np.log(np.maximum(counts, 1))
        self._terms[1] = self._terms[0] + chance
        self._terms[2] = chance

    def __call__(self, tile: Tile) -> Floats:
        """Scores by slot; NaN where the slot is no tuple of the scan."""
        strip, panel, counts = tile
        scores = np.empty((len(strip.places), len(panel.columns)))
        _score(
            counts if self._tabled else counts.astype(np.float64, copy=False),
            strip.starts,
            strip.usable,
            tile.first_partners,
            panel.level_starts,
            panel.usable_widths,
            self._drops,
            self._terms,
            scores,
        )
        return scores.ravel()


@inlined
def _cell_term(count: float, terms: Floats) -> float:
    if isinstance(count, float):
        return math.log(count) * count if count > 0 else 0.0
    return float(terms[0, np.uint64(count)])


@inlined
def _level_term(total: float, terms: Floats) -> float:
    if isinstance(total, float):
        below = int(min(total, terms.shape[1] - 2))
        share = min(total - below, 1.0)
        return _cell_term(total, terms) + float((1 - share) * terms[2, below] + share * terms[2, below + 1])
    return float(terms[1, np.uint64(total)])


@subroutine
def _add_excess(counts: Counts, key: int, classes: int, at: int, terms: Floats, excess: Floats) -> None:
    """Add one level's excess for a run of partners, whose counts start at column `at`."""
    first, second = counts[key, at:], counts[key + 1, at:]
    if classes == 2:
        for lane in range(len(excess)):
            one, other = first[lane], second[lane]
            excess[lane] += (
                _cell_term(one, terms) + _cell_term(other, terms) - _level_term(one + other, terms)
            )
        return
    for lane in range(len(excess)):
        total = first[lane] + second[lane]
        term = _cell_term(first[lane], terms) + _cell_term(second[lane], terms)
        for label in range(2, classes):
            count = counts[np.uint64(key + label), np.uint64(at + lane)]
            total += count
            term += _cell_term(count, terms)
        excess[lane] += term - _level_term(total, terms)


@inlined
def _add_run(source: Counts, target: Counts) -> None:
    for lane in range(len(source)):
        target[lane] += source[lane]


@inlined
def _clear(values: Counts) -> None:
    for lane in range(len(values)):
        values[lane] = 0


@subroutine
def _sum_partner_levels(
    counts: Counts, key: int, level_starts: Integers, widths: Integers, first: int, stop: int, sums: Counts
) -> None:
    for label in range(len(sums)):
        _clear(sums[label, first:stop])
        for level in range(len(widths)):
            at = level_starts[level]
            _add_run(counts[key + label, at + first : at + min(stop, widths[level])], sums[label, first:])


@kernel
def _score(
    counts: Counts,
    anchor_starts: Integers,
    usable: Flags,
    first_partners: Integers,
    level_starts: Integers,
    widths: Integers,
    drops: bool,
    terms: Floats,
    scores: Floats,
) -> None:
    classes = len(counts) // anchor_starts[-1]
    partners = scores.shape[1]
    margins = np.empty((classes, counts.shape[1]), counts.dtype)
    sums = np.empty((classes, partners), counts.dtype)
    partner_excess, class_excess, anchor_excess = np.empty(partners), np.empty(partners), np.empty(partners)
    to_bits = np.empty(partners)
    zero: Any = np.int64(0)  # A literal would compile each callee a second time.
    for anchor in range(len(scores)):
        first = min(first_partners[anchor], partners)
        # Margins are the same for every anchor and partner, unless gaps take rows out pair by pair.
        if drops or anchor == 0:
            for label in range(classes):
                _clear(margins[label])
                for anchor_level in range(anchor_starts[anchor], anchor_starts[anchor + 1]):
                    if usable[anchor_level]:
                        _add_run(counts[anchor_level * classes + label], margins[label])
            _clear(partner_excess)
            _clear(class_excess)
            for level in range(len(widths)):
                _add_excess(
                    margins, zero, classes, level_starts[level], terms, partner_excess[: widths[level]]
                )
            _sum_partner_levels(margins, zero, level_starts, widths, zero, partners, sums)
            _add_excess(sums, zero, classes, zero, terms, class_excess)
            for lane in range(partners):
                total = 0.0
                for label in range(classes):
                    total += sums[label, lane]
                to_bits[lane] = 1 / (total * math.log(2)) if total > 0 else 0.0
        row = scores[anchor]
        _clear(row)
        _clear(anchor_excess)
        for anchor_level in range(anchor_starts[anchor], anchor_starts[anchor + 1]):
            if usable[anchor_level] and first < partners:
                key = anchor_level * classes
                for level in range(len(widths)):
                    if widths[level] > first:
                        at = level_starts[level] + first
                        _add_excess(counts, key, classes, at, terms, row[first : widths[level]])
                lanes = partners if drops else first + 1
                _sum_partner_levels(counts, key, level_starts, widths, first, lanes, sums)
                _add_excess(sums, zero, classes, first, terms, anchor_excess[first:lanes])
        for lane in range(first):
            row[lane] = np.nan
        for lane in range(first, partners):
            row[lane] += class_excess[lane] - partner_excess[lane] - anchor_excess[lane if drops else first]
            row[lane] *= to_bits[lane]
