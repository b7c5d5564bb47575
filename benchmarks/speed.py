"""Scanning speed beside the peers, in one run: python -m benchmarks.speed [--only WORKLOAD] [--repeats N]

Rates are 10^9 tuples x rows per CPU-second on one thread, for the whole call, with compiled code warm. Our
runs and the peer's alternate, and each side's best counts.
"""

import argparse
import math
import time
from functools import partial

import numpy as np

import interplay
from benchmarks import peers

TABLES = {
    "wide": (4_000, [3] * 5_000),
    "tall": (1_000_000, [10] * 50),
    "mixed": (50_000, ([2, 3, 4, 5, 8, 12, 16, 32] * 63)[:500]),
    "triples": (4_000, [3] * 300),
}
PEERS = {"bincount loop": peers.bincount_loop, "PLINK 1.9 BOOST": peers.plink_boost}
CONTESTS = [("wide", "PLINK 1.9 BOOST"), *((name, "bincount loop") for name in TABLES)]


def generate(rows, levels):
    rng = np.random.default_rng(0)
    return rng.integers(0, levels, (rows, len(levels)), np.int8), rng.integers(0, 2, rows)


def order_of(name):
    return 3 if name == "triples" else 2


def call(name, X, y, **options):
    return partial(interplay.analyze, X, y, nominal=True, top=100, order=order_of(name), **options)


def wall_seconds(run):
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def contest(name, peer, repeats):
    rows, levels = TABLES[name]
    if PEERS[peer] is peers.plink_boost and not peers.PLINK:
        return f"| {name} | | | {peer} is not on the PATH | | |"
    X, y = generate(rows, levels)
    run = call(name, X, y, threads=1)
    run()
    rounds = [(peers.cpu_seconds(run), PEERS[peer](X, y, levels, order_of(name))) for _ in range(repeats)]
    seconds, theirs = min(one for one, _ in rounds), max(other for _, other in rounds)
    ours = math.comb(len(levels), order_of(name)) * rows / seconds / 1e9
    return f"| {name} | {seconds:.2f} | {ours:.3g} | {peer} | {theirs:.3g} | {ours / theirs:.3g}x |"


def two_threads(name, repeats):
    X, y = generate(*TABLES[name])
    rounds = [[wall_seconds(call(name, X, y, threads=n)) for n in (1, 2)] for _ in range(repeats + 1)]
    one, two = np.min(rounds, axis=0)
    return f"| {name} | {one:.2f} | {two:.2f} | {one / two:.2f}x |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=TABLES)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    print("| workload | seconds | rate | peer | its rate | ratio |\n|---|---|---|---|---|---|")
    for name, peer in CONTESTS:
        if arguments.only in (None, name):
            print(contest(name, peer, arguments.repeats), flush=True)
    print("\n| workload | one thread, seconds | two threads | ratio |\n|---|---|---|---|")
    for name in TABLES:
        if arguments.only in (None, name):
            print(two_threads(name, arguments.repeats), flush=True)


if __name__ == "__main__":
    main()
