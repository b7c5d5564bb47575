"""Each kernel of a scan against what one core could do: python -m benchmarks.kernels

The core's limit is measured, not looked up: the time of a loop with only the instructions that the kernel
cannot do without, on data in the level 1 cache.
"""

import time
from functools import partial

import numba
import numpy as np

from interplay._engine import sieves
from interplay._engine.batch import Batch
from interplay._engine.bit_planes import LINE_BITS, _add_lines, _blank, _spread, count_anchors, room_for
from interplay._engine.departures import Screen
from interplay._engine.plan import Plan
from interplay._engine.scores import Scoring
from interplay._engine.tile import Tile
from interplay._engine.vectors import LANES, aligned, load, rough_inverse, store

ROWS, LEVELS, COLUMNS = 4_000, 3, 1_025
TURNS, HELD = 2_000, 256


@numba.njit
def full_adders(planes, members, counts):
    """One load and one full adder for each line."""
    blank = _blank()
    counters = blank, blank, blank, blank, blank, blank, blank, blank
    for _ in range(TURNS):
        for at in range(0, HELD, 16):
            counters = _add_lines(counters, planes, members, at)
    _spread(counters, counts, 0, -1, 255)


@numba.njit
def additions(cells, weights, histogram):
    """One weighted addition to memory for each row."""
    for _ in range(TURNS):
        for row in range(HELD):
            histogram[cells[row]] += weights[row]


@numba.njit
def series_terms(counts, terms):
    """Three powers of the surplus for each cell of two counts."""
    for _ in range(TURNS):
        for at in range(0, HELD, LANES):
            one, other = load(counts, at), load(counts, HELD + at)
            surplus = other * 0.3 - one * 0.7
            u = surplus * rough_inverse(one + other)
            store(terms, at, load(terms, at) + surplus * u * (0.5 + u * (0.2 + u * 0.3)))


@numba.njit
def pearson_terms(counts, terms):
    """A residual, a variance and their term for each cell of two counts."""
    for _ in range(TURNS):
        for at in range(0, HELD, LANES):
            one, other = load(counts, at), load(counts, HELD + at)
            residual, variance = one * 0.3 - other * 0.7, one * 0.2 + other * 0.4
            store(terms, at, load(terms, at) + residual * rough_inverse(variance) * residual)


@numba.njit(_nrt=False)
def count_by_sets(packed, groups, counts):
    """As a scan does, so that the counts stay in the cache."""
    for index in range(len(groups.firsts)):
        count_anchors(packed, groups, index, index + 1, 0, counts)


def best(run):
    seconds = []
    for _ in range(40):
        start = time.process_time()
        run()
        seconds.append(time.process_time() - start)
    return min(seconds)


def limits():
    planes, counts, terms = aligned(HELD * 64, np.uint8), aligned(2 * HELD), aligned(LINE_BITS)
    counts[:], terms[:], rng = 9, 0, np.random.default_rng(0)
    members = np.arange(HELD, dtype=np.uint16) * (LINE_BITS // 64)
    loops = [
        partial(full_adders, planes, members, aligned(LINE_BITS)),
        partial(additions, rng.integers(0, 1024, HELD, np.uint32), rng.random(HELD), np.zeros(1024)),
        partial(series_terms, counts, terms),
        partial(pearson_terms, counts, terms),
    ]
    return [best(loop) / TURNS / HELD for loop in loops]


def kernels():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, LEVELS, (COLUMNS, ROWS), np.uint8)
    labels, weights = rng.integers(0, 2, ROWS, np.uint16), rng.random(ROWS)
    levels = np.full(COLUMNS, LEVELS)
    plan = Plan(levels, 2)
    strip, panels = next(plan.strips()), plan.panels[2:]
    plain, weighted = (Batch((codes, labels, kind), 0, ROWS, 2) for kind in (None, weights))
    tiles = list(plain.count(strip, panels))
    cells = sum(len(tile.slots()) for tile in tiles) * LEVELS**2

    def sifting(*kept):
        return best(lambda: sieves.show(kept, (Tile(strip, own.panel, own.pending) for own in tiles)))

    gain = sieves.GainSieve(plan, Scoring.of(np.bincount(labels).astype(float), drops=False), 1)
    means, starts = np.array([[-1.0, 1], [1, 1]]), np.append(0, levels.cumsum())
    departure = sieves.DepartureSieve(Screen(means, np.zeros(starts[-1]), starts, levels), 10, 2)
    counts, groups = room_for(4 * LEVELS, panels[0].width), tiles[0].pending.groups
    counting = best(lambda: [count_by_sets(*tile.pending, counts) for tile in tiles])
    entries = groups.entries[: groups.firsts[-1, -1]]
    by_histograms = best(lambda: list(weighted.count(strip, panels)))
    return [
        counting / len(tiles) / (entries[:, 1] - entries[:, 0]).sum(),
        by_histograms / len(strip.places) / ROWS / sum(len(fused) for fused, _ in weighted._fused.values()),
        (sifting(gain) - counting) / cells,
        (sifting(departure) - counting) / cells,
    ]


def main():
    names = "bit planes", "histograms", "the gain", "the screen"
    steps = f"add a line of {LINE_BITS} bits", "add a row", "bound a cell", "bound a cell"
    print("| kernel | step | nanoseconds | the core's limit | share |\n|---|---|---|---|---|")
    for name, step, ours, limit in zip(names, steps, kernels(), limits(), strict=True):
        print(f"| {name} | {step} | {ours * 1e9:.2f} | {limit * 1e9:.2f} | {limit / ours:.0%} |")


if __name__ == "__main__":
    main()
