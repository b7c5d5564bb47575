"""Scanning speed beside a peer, in one run: python benchmarks/speed.py [WORKLOAD ...]

Rates are 10^9 tuples x rows per CPU-second on one thread, the best of three runs with compiled code warm.
"""

import argparse
import math
import time
from itertools import combinations

import numpy as np
from scipy.special import xlogy

import interplay

WORKLOADS = {
    "wide": (4_000, [3] * 5_000),
    "triples": (4_000, [3] * 300),
    "tall": (1_000_000, [10] * 50),
    "mixed": (50_000, ([2, 3, 4, 5, 8, 12, 16, 32] * 63)[:500]),
}


def generate(rows, levels):
    rng = np.random.default_rng(0)
    return rng.integers(0, levels, (rows, len(levels)), np.int8), rng.integers(0, 2, rows)


def best_seconds(run, repeats=3):
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        run()
        seconds.append(time.process_time() - start)
    return min(seconds)


def bincount_rate(X, y, levels):
    """The loop that a NumPy user would write, on as many columns as take about a second."""
    count = min(len(levels), max(16, int(math.sqrt(4e8 / len(y)))))
    codes = np.ascontiguousarray(X[:, :count].T, np.intp)
    pairs = list(combinations(range(count), 2))

    def loop():
        for a, b in pairs:
            cells = levels[a] * levels[b] * 2
            counts = np.bincount((codes[a] * levels[b] + codes[b]) * 2 + y, minlength=cells).reshape(-1, 2)
            totals = counts.sum(axis=1)
            xlogy(counts, counts).sum() - xlogy(totals, totals).sum()

    return len(pairs) * len(y) / best_seconds(loop) / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    print("| workload | seconds | interplay | bincount loop | ratio |\n|---|---|---|---|---|")
    for name in parser.parse_args().workloads:
        rows, levels = WORKLOADS[name]
        X, y = generate(rows, levels)
        seconds = best_seconds(lambda X=X, y=y: interplay.analyze(X, y, nominal=True, top=100, threads=1), 4)
        ours, peer = math.comb(len(levels), 2) * rows / seconds / 1e9, bincount_rate(X, y, levels)
        print(f"| {name} | {seconds:.2f} | {ours:.1f} | {peer:.3f} | {ours / peer:.0f}x |")


if __name__ == "__main__":
    main()
