"""Scanning speed beside the peers, in one run: python -m benchmarks.speed [--only WORKLOAD] [--repeats N]

Rates are 10^9 tuples x rows per CPU-second on one thread, for the whole call, with compiled code warm. Our
runs and the peer's alternate, and the median of their ratios counts.
"""

import argparse
import math
from functools import partial

import numpy as np

import interplay
from benchmarks import peers

TABLES = {
    "wide": (4_000, [3] * 5_000),
    "tall": (1_000_000, [10] * 50),
    "mixed": (50_000, ([2, 3, 4, 5, 8, 12, 16, 32] * 63)[:500]),
    "triples": (4_000, [3] * 300),
    "effects": (4_000, [3] * 5_000),
}
PEERS = {"bincount loop": peers.bincount_loop, "PLINK 1.9 BOOST": peers.plink_boost}
PEER_OF = dict.fromkeys(TABLES, "bincount loop") | dict.fromkeys(["wide", "effects"], "PLINK 1.9 BOOST")


def generate(name):
    """Noise, but for `effects`: genotypes of all frequencies, of which twenty and one pair raise the risk."""
    (rows, levels), rng = TABLES[name], np.random.default_rng(0)
    if name != "effects":
        return rng.integers(0, levels, (rows, len(levels)), np.int8), rng.integers(0, 2, rows)
    X = rng.binomial(2, rng.uniform(0.05, 0.5, len(levels)), (rows, len(levels))).astype(np.int8)
    carries = X[:, :20] > 0
    risk = X[:, :20] @ rng.normal(0, 0.4, 20) + 1.5 * carries[:, 0] * carries[:, 1]
    return X, (risk + rng.logistic(size=rows) > np.median(risk)).astype(int)


def order_of(name):
    return 3 if name == "triples" else 2


def call(name, X, y, **options):
    return partial(interplay.analyze, X, y, nominal=True, top=100, order=order_of(name), **options)


def contest(name, repeats):
    (rows, levels), (X, y) = TABLES[name], generate(name)
    peer = PEER_OF[name] if peers.PLINK else "bincount loop"
    run = call(name, X, y, threads=1)
    run()
    rounds = [(peers.cpu_seconds(run), PEERS[peer](X, y, levels, order_of(name))) for _ in range(repeats)]
    seconds, theirs = np.transpose(rounds)
    ours = math.comb(len(levels), order_of(name)) * rows / seconds / 1e9
    seconds, ours, theirs, ratio = np.median([seconds, ours, theirs, ours / theirs], axis=1)
    return f"| {name} | {seconds:.2f} | {ours:.3g} | {peer} | {theirs:.3g} | {ratio:.3g}x |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=TABLES)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    print("| workload | seconds | rate | peer | its rate | ratio |\n|---|---|---|---|---|---|")
    for name in [arguments.only] if arguments.only else TABLES:
        print(contest(name, arguments.repeats), flush=True)


if __name__ == "__main__":
    main()
