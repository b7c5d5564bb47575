"""Each counting kernel against what one core could do: python -m benchmarks.kernels

The core's limit is measured, not looked up: the time of a loop with only the instructions that the kernel
cannot do without, on data in the level 1 cache.
"""

import time

import numba
import numpy as np

from interplay._engine import bit_planes
from interplay._engine.batch import Batch
from interplay._engine.plan import Plan

add, load = bit_planes._add_bits, bit_planes._load
ROWS, LEVELS, COLUMNS = 4_000, 3, 1_025


@numba.njit
def full_adders(planes, turns):
    """One full adder and one load for each line."""
    a = b = c = d = e = f = g = h = bit_planes._blank()
    for _ in range(turns):
        for at in range(0, 8192, 128):  # Four chains, so that no adder waits for another.
            b, a = add(b, load(planes, at), a)
            d, c = add(d, load(planes, at + 32), c)
            f, e = add(f, load(planes, at + 64), e)
            h, g = add(h, load(planes, at + 96), g)
    sums = np.zeros(256, np.uint16)
    bit_planes._spread(sums, (a, b, c, d, e, f, g, h))
    return sums


@numba.njit
def additions(cells, weights, turns):
    """One weighted addition to memory for each row."""
    histogram = np.zeros(1024)
    for _ in range(turns):
        for row in range(len(cells)):
            histogram[cells[row]] += weights[row]
    return histogram


def best(run):
    seconds = []
    for _ in range(8):
        start = time.process_time()
        run()
        seconds.append(time.process_time() - start)
    return min(seconds)


def main():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, LEVELS, (COLUMNS, ROWS), np.uint8)
    labels, weights = rng.integers(0, 2, ROWS, np.uint16), rng.random(ROWS)
    plan = Plan(np.full(COLUMNS, LEVELS), 2)
    strip, panels = next(plan.strips()), plan.panels[2:]
    anchors = len(strip.places)

    plain, weighted = (Batch((codes, labels, kind), 0, ROWS, 2) for kind in (None, weights))
    planes, cells = rng.integers(0, 256, 8192, np.uint8), rng.integers(0, 1024, 2048, np.uint32)
    lines = anchors * len(panels) * ROWS * (LEVELS - 1) / LEVELS
    by_planes = best(lambda: sum(map(len, plain.count(strip, panels)))) / lines
    by_histograms = best(lambda: sum(map(len, weighted.count(strip, panels))))
    by_histograms /= anchors * ROWS * sum(len(fused) for fused, _ in weighted._fused.values())

    print("| kernel | step | nanoseconds | the core's limit | share |\n|---|---|---|---|---|")
    for name, step, ours, limit in [
        ("bit planes", "add a line", by_planes, best(lambda: full_adders(planes, 40_000)) / (256 * 40_000)),
        (
            "histograms",
            "add a row",
            by_histograms,
            best(lambda: additions(cells, weights, 5000)) / 2048 / 5000,
        ),
    ]:
        print(f"| {name} | {step} | {ours * 1e9:.2f} | {limit * 1e9:.2f} | {limit / ours:.0%} |")


if __name__ == "__main__":
    main()
