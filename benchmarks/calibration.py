"""How often the tests and intervals are right, on tables whose truth is known.

python -m benchmarks.calibration [--runs N] [--data FOLDER] [--only SUBSTRING]

Each run is seeded by its scenario's name and its number, so a short run is the start of a long one. A rate
near 5% has a standard error of 0.7 points in 1,000 runs, and of 2.2 in 100.
"""

import argparse
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import interplay
from benchmarks import scenarios as tables

ALPHA = 0.05
FEW = (2, 2, 3, 3, 4, 4, 5, 6, 8)
MIXED = (2, 3, 4, 6, 8, 12, 20, 30, 60)
MANY = (20, 20, 25, 30, 40, 50, 60, 60)


@dataclass(frozen=True)
class Scenario:
    name: str
    draw: Callable | None  # None where the data set that it needs is absent
    events: dict[str, Callable]  # what to count, each a yes or no about one result
    bounds: tuple[float, float]
    most_runs: int | None = None


def any_finding(result, frame, column):
    q = getattr(result, frame)[column]
    # Either fault would pass for "nothing found".
    if q.empty or q.isna().any():
        raise ValueError(f"{frame}.{column} is empty or holds NaN")
    return (q <= ALPHA).any()


def planted(result):
    """The row of x0 with x1, or no row if the scan did not keep it."""
    return result.pairs[(result.pairs["a"] == "x0") & (result.pairs["b"] == "x1")]


def covers(result, gain):
    return planted(result)["gain_low"].item() <= gain <= planted(result)["gain_high"].item()


NONADDITIVE = {"nonadditive": partial(any_finding, frame="pairs", column="nonadditive_q")}
BOTH_TESTS = {"gain": partial(any_finding, frame="pairs", column="gain_q")} | NONADDITIVE
ALL_TESTS = BOTH_TESTS | {"columns": partial(any_finding, frame="columns", column="q")}
RARELY = (0.0, 0.07)


def scanned(draw, **options):
    return lambda rng: draw(rng).using(**options)


def nulls():
    def null(name, generator, rows, events=ALL_TESTS, **shape):
        return Scenario(
            f"null: {name}, {rows:,} rows", partial(generator, rows=rows, **shape), events, RARELY
        )

    noise, predictor = tables.noise, tables.one_predictor
    yield null("2 to 8 levels", noise, 300, levels=FEW)
    yield null("2 to 60 levels", noise, 300, levels=MIXED)
    yield null("2 to 60 levels", noise, 10_000, levels=MIXED)
    yield null("20 to 60 levels", noise, 2_000, levels=MANY)
    yield null("skewed levels", noise, 1_000, levels=MIXED, skew=1.5)
    yield null("skewed levels", noise, 10_000, levels=MIXED, skew=2.0)
    yield null("a 4% class", noise, 500, levels=FEW, classes=(0.96, 0.04))
    yield null("a 2% class, skewed levels", noise, 5_000, levels=MIXED, skew=1.0, classes=(0.98, 0.02))
    yield null("6 uneven classes", noise, 2_000, levels=MIXED, skew=0.5, classes=tables.zipf(6, 1.5))
    yield null("dependent columns", noise, 2_000, levels=MIXED, skew=0.5, correlation=0.8)
    yield null("nearly duplicate columns", noise, 1_000, levels=FEW, correlation=0.98)
    yield null("gaps dropped", tables.gaps, 2_000, levels=MIXED)
    yield null("a numeric target", tables.numeric_noise, 2_000)
    yield null("a numeric target, one predictor", tables.numeric_noise, 5_000, BOTH_TESTS, slope=2.0)
    yield null("one strong predictor", predictor, 1_000, BOTH_TESTS, levels=MIXED)
    yield null(
        "one strong predictor of 30 levels, 3 classes",
        predictor,
        5_000,
        BOTH_TESTS,
        levels=(30, *MIXED),
        skew=1.0,
        classes=3,
        agreement=0.95,
    )


def scans():
    for cases, most_runs in ((0.5, None), (0.1, 200)):
        draw = scanned(partial(tables.genotypes, rows=1_000, columns=2_000, cases=cases), top=100)
        name = f"top 100 by gain: 2,000 columns with rare levels, a {cases:.0%} class, 1,000 rows"
        yield Scenario(name, draw, ALL_TESTS, RARELY, most_runs)


def triples():
    events = {"triples": partial(any_finding, frame="triples", column="nonadditive_q")}
    for name, draw in {
        "2 to 8 levels, 3,000 rows": partial(tables.noise, rows=3_000, levels=FEW),
        "skewed levels, 500 rows": partial(tables.noise, rows=500, levels=FEW, skew=1.5),
        "one strong predictor, 3,000 rows": partial(tables.one_predictor, rows=3_000, levels=FEW),
    }.items():
        yield Scenario(f"triples: {name}", scanned(draw, order=3), events, RARELY, 500)


def weights(adult):
    shape = {"levels": MIXED, "skew": 1.0, "classes": (0.75, 0.25)}
    for name, draw in {
        "adult's fnlwgt on noise, all rows": partial(tables.survey_weights, **shape),
        "adult's columns and fnlwgt, target shuffled, 5,000 rows": partial(
            tables.survey_with_shuffled_target, rows=5_000
        ),
    }.items():
        with_data = None if adult is None else partial(draw, adult=adult)
        yield Scenario(f"weights: {name}", with_data, ALL_TESTS, RARELY, 500)
    for name, draw in {
        "log-normal, sigma 0.5": partial(tables.lognormal_weights, sigma=0.5),
        "log-normal, sigma 1.5": partial(tables.lognormal_weights, sigma=1.5),
        "one level weighs 10 times more": partial(tables.column_weights, ratio=10.0),
        "the common class weighs 10 times more": partial(tables.class_weights, ratio=10.0),
        "the rare class weighs 3 times more": partial(tables.class_weights, ratio=1 / 3),
    }.items():
        sized = partial(draw, rows=3_000, **shape)
        yield Scenario(f"weights: {name}, 3,000 rows", sized, ALL_TESTS, RARELY, 500)


def shape_of(law):
    return "x".join(map(str, law.shape))


def zero_gain_laws():
    """Names, laws and sample sizes. "Borderline" sizes put the weakest association's p near 0.01."""
    solve = tables.cancelling_law
    yield "additive, strong", solve((2, 2, 2), "link", effect=0.8), (300, 5_000)
    yield "additive, borderline", solve((2, 2, 2), "link", effect=0.4), (1_000, 2_000)
    yield "additive, strong", solve((3, 3, 2), "link", effect=0.8), (500, 10_000)
    yield "additive, borderline", solve((3, 3, 2), "link", effect=0.4), (3_000,)
    yield "additive, skewed", solve((8, 6, 3), "link", effect=0.8, skew=1.0), (1_000, 10_000)
    yield "product, strong", solve((2, 2, 2), "product", effect=0.4, link=0.6), (2_000,)
    yield "product, borderline", solve((2, 2, 2), "product", effect=0.06, link=0.8), (700,)
    yield "product, borderline", solve((4, 4, 2), "product", effect=0.08, link=0.8), (700,)
    yield "product, 25% class", solve((4, 3, 2), "product", effect=0.3, link=0.6, intercept=-1.5), (3_000,)
    yield "product, sparse", solve((12, 12, 2), "product", effect=0.4, link=0.8), (1_000, 10_000)


def zero_gains():
    events = {"gain_p": lambda result: planted(result)["gain_p"].item() <= ALPHA}
    for name, law, sizes in zero_gain_laws():
        for rows in sizes:
            draw = partial(tables.from_law, law=law, rows=rows)
            yield Scenario(f"zero gain: {shape_of(law)} {name}, {rows:,} rows", draw, events, (0.0, 0.10))


def additive():
    def logistic(name, generator, rows, most_runs=500, **shape):
        draw = partial(generator, rows=rows, **shape)
        return Scenario(f"additive: {name}, {rows:,} rows", draw, NONADDITIVE, RARELY, most_runs)

    nominal = partial(tables.additive_nominal, effect=1.0)
    yield logistic("3x4 correlated levels", nominal, 1_000, levels=(3, 4), correlation=0.6)
    yield logistic("5x8 correlated levels", nominal, 20_000, levels=(5, 8), correlation=0.8)
    yield logistic("20x20 skewed levels", nominal, 2_000, levels=(20, 20), correlation=0.5, skew=1.0)
    yield logistic("6x6 levels, 4 classes", nominal, 3_000, levels=(6, 6), correlation=0.6, classes=4)
    yield logistic("nearly deterministic, 6x6", tables.additive_threshold, 3_000, levels=6, slope=5.0)
    yield logistic("nearly deterministic, 15x15", tables.additive_threshold, 10_000, levels=15, slope=2.0)
    numeric = partial(tables.additive_numeric, correlation=0.8)
    yield logistic("numbers correlated at 0.8", numeric, 5_000)
    yield logistic("numbers correlated at 0.8", numeric, 200_000, 1_000)
    yield logistic("numbers correlated at 0.8, curved effects", numeric, 200_000, 1_000, curved=True)


def power():
    events = {
        "gain": lambda result: (planted(result)["kind"] == "synergy").any(),
        "nonadditive": lambda result: (planted(result)["nonadditive_q"] <= ALPHA).any(),
    }
    law = tables.pure_law(3_000, deviance=70)
    draw = partial(tables.hidden_in_noise, law=law, rows=3_000, columns=100, most_levels=30)
    name = "power: a pure 3x3 pair among 100 columns, 3,000 rows"
    yield Scenario(name, draw, events, (0.9, 1.0), 100)
    yield Scenario(f"{name}, top 10 by gain", scanned(draw, top=10), events, (0.9, 1.0), 50)


def coverage():
    def interval(name, law, rows, generator=tables.from_law, **sampling):
        gain = tables.true_gain(law)
        return Scenario(
            f"coverage: {shape_of(law)} {name}, gain {gain:.3f}, {rows:,} rows",
            partial(generator, law=law, rows=rows, **sampling),
            {"covered": partial(covers, gain=gain)},
            (0.92, 0.98),
        )

    law = tables.logistic_law
    synergy, redundancy = law((3, 3, 2), effect=0.2, product=0.3), law((3, 3, 2), effect=0.4, link=1.0)
    yield interval("strong synergy", law((2, 2, 2), product=1.0), 300)
    yield interval("synergy", synergy, 2_000)
    yield interval("pure synergy", tables.pure_law(3_000, deviance=70), 3_000)
    yield interval("weak synergy", tables.pure_law(2_000, deviance=20), 2_000)
    yield interval("additive synergy", law((4, 4, 2), effect=0.7), 3_000)
    yield interval("redundancy", redundancy, 2_000)
    yield interval("strong redundancy", law((2, 2, 2), effect=0.7, link=1.5), 300)
    yield interval("weak redundancy", law((3, 3, 2), effect=0.1, link=0.5), 2_000)
    yield interval("synergy, rare class", law((4, 3, 2), product=0.3, intercept=-1.5), 3_000)
    yield interval("skewed synergy", law((8, 6, 3), effect=0.2, product=0.3, skew=1.0), 5_000)
    yield interval("sparse synergy", law((20, 20, 2), product=0.3), 3_000)
    yield interval("sparse redundancy", law((12, 12, 2), effect=0.4, link=1.5), 2_000)
    yield interval("synergy, log-normal weights", synergy, 3_000, tables.weighted_from_law, sigma=0.8)
    yield interval("redundancy, class weights", redundancy, 3_000, tables.weighted_from_law, class_ratio=5.0)


def all_scenarios(adult=None):
    kinds = nulls(), scans(), triples(), weights(adult), zero_gains(), additive(), power(), coverage()
    return [scenario for kind in kinds for scenario in kind]


def draws(scenario, runs):
    for run in range(runs):
        yield scenario.draw(np.random.default_rng([zlib.crc32(scenario.name.encode()), run]))


def measure(scenario, runs):
    """The share of runs in which each of the scenario's events happened."""
    counts = dict.fromkeys(scenario.events, 0)
    for table in draws(scenario, runs):
        result = interplay.analyze(table.data, table.target, threads=1, **table.options)
        if len(result.skipped):
            raise ValueError(f"{scenario.name}: columns were set aside, so they went untested")
        for name, happened in scenario.events.items():
            counts[name] += bool(happened(result))
    return {name: count / runs for name, count in counts.items()}


def table_row(scenario, runs):
    low, high = scenario.bounds
    target = f"at most {high:.0%}" if low == 0 else f"{low:.0%} to {high:.0%}"
    if scenario.draw is None:
        return f"| {scenario.name} | 0 | needs adult.csv.gz in the --data folder | {target} | skipped |"
    runs = min(runs, scenario.most_runs or runs)
    rates = measure(scenario, runs)
    measured = ", ".join(f"{name} {rate:.1%}" for name, rate in rates.items())
    verdict = "met" if all(low <= rate <= high for rate in rates.values()) else "missed"
    return f"| {scenario.name} | {runs:,} | {measured} | {target} | {verdict} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=1_000, help="runs per scenario; the dearest take fewer")
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="a folder that holds adult.csv.gz")
    parser.add_argument("--only", default="", metavar="SUBSTRING", help="run the scenarios so named")
    arguments = parser.parse_args()
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    path = arguments.data and arguments.data / "adult.csv.gz"
    adult = pd.read_csv(path) if path and path.is_file() else None
    chosen = [scenario for scenario in all_scenarios(adult) if arguments.only in scenario.name]
    if not chosen:
        parser.error(f"no scenario's name contains {arguments.only!r}")
    print("| scenario | runs | share of runs | target | verdict |\n|---|---|---|---|---|")
    for scenario in chosen:
        print(table_row(scenario, arguments.runs), flush=True)


if __name__ == "__main__":
    main()
