"""Measure `result.interactions` where the truth is known.

python -m benchmarks.interactions [null planted real textbook tsang speed] [--runs N] [--data FOLDER]
"""

import argparse
import statistics
import time
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

import interplay
from benchmarks import truths


def terms_of(frame):
    return [
        frozenset(name for name in row if isinstance(name, str)) for row in frame[["a", "b", "c"]].to_numpy()
    ]


def findings(case):
    found = interplay.analyze(case.X, np.asarray(case.y), threads=1, **(case.options or {})).interactions
    return set(terms_of(found[found.q <= 0.05]))


def rates(make, runs, seed=0):
    """The shares of runs with a false finding, and with every true one."""
    false = whole = 0
    for run in range(runs):
        case = make(np.random.default_rng([seed, run]))
        found, true = findings(case), set(map(frozenset, case.true))
        false, whole = false + bool(found - true), whole + (true <= found)
    return false / runs, whole / runs


def table_of_rates(makers, options, side):
    shares = []
    for name, make in makers.items():
        if options.only in name:
            start = time.process_time()
            shares.append(rates(make, options.runs, options.seed)[side])
            print(
                f"| {name} | {shares[-1]:.1%} | {(time.process_time() - start) / options.runs:.2f} s |",
                flush=True,
            )
    print(f"| mean of {len(shares)}, in {options.runs} runs each | {np.mean(shares):.1%} | |")


def real(options):
    paths = sorted(Path(options.data, "numbers").glob("*.csv.gz"))
    makers = {path.name.split(".")[0]: partial(truths.real_columns, pd.read_csv(path)) for path in paths}
    table_of_rates(makers, options, 0)


def place_of_known_pair(entry):
    """Among the findings, counted from one. None if it is no finding."""
    found = interplay.analyze(truths.textbook_table(*entry), entry[2]).interactions
    terms, pair = terms_of(found[found.q <= 0.05]), frozenset(entry[3].split())
    return terms.index(pair) + 1 if pair in terms else None


def textbook(options):
    for entry in truths.TEXTBOOK:
        print(f"| {entry[1]} | {entry[3]} | {place_of_known_pair(entry)} |", flush=True)


def tsang_auc(number, seed=0):
    """A pair ranks where the first row of `interactions` that holds both its columns does."""
    X, y, groups = truths.tsang(number, np.random.default_rng([seed, number]))
    terms = terms_of(interplay.analyze(X, y, order=3, threads=1).interactions)
    pairs = list(combinations(range(1, 11), 2))
    places = [next(at for at, term in enumerate(terms) if {f"x{a}", f"x{b}"} <= term) for a, b in pairs]
    return roc_auc_score([any({*pair} <= {*group} for group in groups) for pair in pairs], -np.array(places))


def tsang(options):
    scores = []
    for number in range(1, 11):
        start = time.process_time()
        scores.append(tsang_auc(number, options.seed))
        print(f"| F{number} | {scores[-1]:.3f} | {time.process_time() - start:.1f} s |", flush=True)
    print(f"| mean | {np.mean(scores):.3f} | |")


def numeric_table(rows, kind):
    """Every column has an effect, a tenth of them a curved one, and three pairs interact."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 100))
    scores = X @ rng.normal(0, 0.15, 100) + 0.3 * np.sin(2 * X[:, :10]).sum(axis=1)
    scores += 0.3 * X[:, 0] * X[:, 1] + 0.2 * X[:, 20] * X[:, 30] + 0.1 * X[:, 40] * X[:, 50]
    return X, scores + rng.normal(size=rows) if kind == "numbers" else truths.coin(rng, scores)


def seconds(run):
    start = time.process_time()
    run()
    return time.process_time() - start


def speed(options):
    from interpret.utils import measure_interactions

    for kind in ("numbers", "classes"):
        X, y = numeric_table(100_000, kind)
        ours = partial(interplay.analyze, X, y, threads=1)
        print(f"{kind}: {int((ours().interactions.q <= 0.05).sum())} findings")
        with threadpool_limits(1):
            rounds = [(seconds(ours), seconds(partial(measure_interactions, X, y))) for _ in range(3)]
        own, peer = map(statistics.median, zip(*rounds, strict=True))
        print(f"| {kind} | {own:.1f} s | measure_interactions {peer:.1f} s | {peer / own:.1f}x |", flush=True)
    for rows in (100_000, 200_000, 400_000, 800_000):
        taken = seconds(partial(interplay.analyze, *numeric_table(rows, "numbers"), threads=1))
        print(f"| {rows:,} rows | {taken:.1f} s | {1e6 * taken / rows:.0f} microseconds a row |", flush=True)


PARTS = {
    "null": lambda options: table_of_rates(truths.NULL, options, 0),
    "planted": lambda options: table_of_rates(truths.PLANTED, options, 1),
    "real": real,
    "textbook": textbook,
    "tsang": tsang,
    "speed": speed,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)}; by default all")
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="only the tables whose names hold this")
    parser.add_argument("--data", help="the folder of public tables, for the part 'real'")
    options = parser.parse_args()
    for part in options.parts or [part for part in PARTS if part != "real" or options.data]:
        print(f"\n{part}")
        PARTS[part](options)


if __name__ == "__main__":
    main()
