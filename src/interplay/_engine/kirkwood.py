"""Screen a tile for non-additivity by the normalised Kirkwood approximation.

That approximation is one of the models without a three-way term, so its divergence from the table bounds the
fitted model's from above. The divergence is the gain plus the logarithm of the normaliser.
"""

import math

import numpy as np

from interplay._arrays import Counts, Flags, Floats, Integers
from interplay._engine.tile import Tile
from interplay._jit import kernel, subroutine


def significance_bounds(tile: Tile, gains: Floats, bar: float, drops: bool) -> tuple[Integers, Floats]:
    """The slots whose -log p may reach `bar`, with the most that it can be. `gains` are less chance."""
    strip, panel, counts = tile
    slots, bounds = np.empty(len(gains), np.int64), np.empty(len(gains))
    found = _screen(
        counts,
        strip.starts,
        strip.usable,
        tile.first_partners,
        panel.level_starts,
        panel.usable_widths,
        gains,
        bar,
        drops,
        slots,
        bounds,
    )
    return slots[:found], bounds[:found]


@subroutine
def _to_class_shares(
    shares: Floats,
    level_starts: Integers,
    widths: Integers,
    total: Floats,
    class_rows: Floats,
    rows: Floats,
    levels: Floats,
) -> None:
    """Turn the partners' counts into P(class | level), and add up their rows and occupied levels."""
    for level in range(len(widths)):
        at, width = level_starts[level], widths[level]
        for lane in range(width):
            total[lane] = 0
        for label in range(len(shares)):
            run, in_class = shares[label, at:], class_rows[label]
            for lane in range(width):
                total[lane] += run[lane]
                in_class[lane] += run[lane]
        for lane in range(width):
            rows[lane] += total[lane]
            levels[lane] += total[lane] > 0
            total[lane] = 1 / (total[lane] + 1e-300)
        for label in range(len(shares)):
            run = shares[label, at:]
            for lane in range(width):
                run[lane] *= total[lane]


@subroutine
def _anchor_shares(
    counts: Counts,
    level_starts: Integers,
    widths: Integers,
    class_rows: Floats,
    first: int,
    stop: int,
    total: Floats,
    shares: Floats,
) -> None:
    """P(class | an anchor's level) over the class's rows, and the level's `total`. Later lanes copy."""
    own = total[first:stop]
    for lane in range(len(own)):
        own[lane] = 0
    for label in range(len(shares)):
        margin = shares[label, first:stop]
        for lane in range(len(own)):
            margin[lane] = 0
        for level in range(len(widths)):
            source = counts[label, level_starts[level] + first :]
            for lane in range(min(stop, widths[level]) - first):
                margin[lane] += source[lane]
        for lane in range(len(own)):
            own[lane] += margin[lane]
    for label in range(len(shares)):
        margin, in_class = shares[label, first:stop], class_rows[label, first:stop]
        for lane in range(len(own)):
            margin[lane] /= own[lane] * in_class[lane] + 1e-300
        _repeat(margin[0], shares[label, stop:])
    _repeat(own[0], total[stop:])


@subroutine
def _repeat(value: float, target: Floats) -> None:
    for lane in range(len(target)):
        target[lane] = value


@kernel
def _screen(
    counts: Counts,
    anchor_starts: Integers,
    usable: Flags,
    first_partners: Integers,
    level_starts: Integers,
    widths: Integers,
    gains: Floats,
    bar: float,
    drops: bool,
    slots: Integers,
    bounds: Floats,
) -> int:
    classes, lanes, found = len(counts) // anchor_starts[-1], level_starts[1], 0
    shares, anchor_shares = np.empty((classes, counts.shape[1])), np.zeros((classes, lanes))
    class_rows, sums = np.empty((classes, lanes)), np.empty((6, lanes))
    rows, partner_levels, normaliser, cycles, total, overlap = (
        sums[0],
        sums[1],
        sums[2],
        sums[3],
        sums[4],
        sums[5],
    )
    for anchor in range(len(first_partners)):
        # Margins are the same for every anchor and partner, unless gaps take rows out pair by pair.
        if drops or anchor == 0:
            shares.fill(0)
            class_rows.fill(0)
            sums.fill(0)
            for anchor_level in range(anchor_starts[anchor], anchor_starts[anchor + 1]):
                for label in range(classes * usable[anchor_level]):
                    source, target = counts[anchor_level * classes + label], shares[label]
                    for position in range(len(source)):
                        target[position] += source[position]
            _to_class_shares(shares, level_starts, widths, total, class_rows, rows, partner_levels)
        for lane in range(lanes):
            normaliser[lane], cycles[lane] = 0, -partner_levels[lane]
        first = min(first_partners[anchor], lanes)
        for anchor_level in range(anchor_starts[anchor], anchor_starts[anchor + 1]):
            if not usable[anchor_level] or first == lanes:
                continue
            key, stop = anchor_level * classes, lanes if drops else first + 1
            _anchor_shares(counts[key:], level_starts, widths, class_rows, first, stop, total, anchor_shares)
            for lane in range(lanes):
                cycles[lane] -= total[lane] > 0
            for level in range(len(widths)):
                at, width = level_starts[level], widths[level]
                source, run, margin = counts[key, at:], shares[0, at:], anchor_shares[0]
                for lane in range(width):
                    total[lane], overlap[lane] = source[lane], run[lane] * margin[lane]
                for label in range(1, classes):
                    source, run, margin = counts[key + label, at:], shares[label, at:], anchor_shares[label]
                    for lane in range(width):
                        total[lane] += source[lane]
                        overlap[lane] += run[lane] * margin[lane]
                for lane in range(width):
                    normaliser[lane] += total[lane] * overlap[lane]
                    cycles[lane] += total[lane] > 0
        for lane in range(first, lanes):
            slot = anchor * lanes + lane
            df = max(cycles[lane] + 1, 1.0) * (classes - 1)
            # The deviance less its mean under chance; log x is at most x - 1.
            excess = max(2 * rows[lane] * (gains[slot] * math.log(2) + normaliser[lane] - 1), 0.0)
            slack = 3 + 0.02 * min(excess, 1e3)
            if excess / 2 + slack >= bar:
                # Chernoff's exponent for a chi-square. The slack covers what it leaves out of -log p.
                bound = (excess - df * math.log1p(excess / df)) / 2 + slack
                if bound >= bar:
                    slots[found], bounds[found] = slot, bound
                    found += 1
    return found
