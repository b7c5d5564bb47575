"""The additive regressor on claims, and on known truths: python -m benchmarks.pricing [CLAIMS_FOLDER]

The folder has car.csv.gz and motorcycle.csv.gz. The peer is glum's GLM of main effects, with cubic splines,
and a ridge penalty that is chosen by cross-validation.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import mean_tweedie_deviance
from sklearn.model_selection import KFold
from sklearn.preprocessing import SplineTransformer

from interplay import InteractionClassifier, InteractionRegressor

# The count, the cost, the exposure, and the columns that tell the outcome or nothing.
BOOKS = {
    "car": ("numclaims", "claimcst0", "exposure", ["clm", "X_OBSTAT_"]),
    "motorcycle": ("n", "cost", "years", []),
}
JOBS = {"frequency": ("poisson", 1), "severity": ("gamma", 2), "pure premium": ("tweedie", 1.5)}


def glum_design(X):
    measured = [name for name in X if pd.api.types.is_numeric_dtype(X[name]) and X[name].nunique() > 12]
    splines = SplineTransformer(5, knots="quantile").fit_transform(X[measured])
    return np.hstack([splines, pd.get_dummies(X.drop(columns=measured).astype(str)).to_numpy(float)])


def claims(folder):
    from glum import GeneralizedLinearRegressorCV, TweedieDistribution

    print(
        "| book | job | deviance | ratio to glum | predicted / actual total | joint terms |\n"
        + "|---" * 6
        + "|"
    )
    for name, (count, cost, years, others) in BOOKS.items():
        book = pd.read_csv(folder / f"{name}.csv.gz").query(f"{years} > 0")
        for job, (family, power) in JOBS.items():
            rows = book[book[count] > 0] if job == "severity" else book
            X = rows.drop(columns=[count, cost, years, *others], errors="ignore")
            y, size = (
                rows[own].to_numpy(float)
                for own in (count if job == "frequency" else cost, count if job == "severity" else years)
            )
            design, found = glum_design(X), []
            for train, test in KFold(3, shuffle=True, random_state=0).split(X):
                ours = InteractionRegressor(family).fit(X.iloc[train], y[train] / size[train], size[train])
                peer = GeneralizedLinearRegressorCV(
                    family=TweedieDistribution(power),
                    link="log",
                    l1_ratio=0,
                    n_alphas=8,
                    min_alpha_ratio=1e-7,
                    cv=3,
                )
                peer.fit(design[train], y[train] / size[train], sample_weight=size[train])
                deviances = [
                    mean_tweedie_deviance(y[test] / size[test], own, power=power, sample_weight=size[test])
                    for own in (ours.predict(X.iloc[test]), peer.predict(design[test]))
                ]
                total = ours.predict(X.iloc[train]) @ size[train] / y[train].sum()
                found.append([*deviances, total, (ours.terms_["order"] > 1).sum()])
            own, peers, total, terms = np.mean(found, axis=0)
            print(
                f"| {name} | {job} | {own:.5g} | {own / peers:.4f} | {total:.6f} | {terms:.1f} |", flush=True
            )


def tail(rng):
    X = pd.DataFrame({"a": rng.lognormal(size=22_000), "b": rng.normal(size=22_000)})
    truth = 3 * X.a + X.a * X.b
    model = InteractionRegressor().fit(X[:2000], truth[:2000] + rng.normal(0, 0.1, 2000))
    return np.abs(model.predict(X[2000:]) - truth[2000:]).mean()


def costs(rng):
    X = pd.DataFrame(rng.integers(0, [2, 3, 4, 5, 6, 3], (10_000, 6)).astype(str))
    y = (rng.random(len(X)) < 0.047 * (1 + (X[0] == "0"))) * rng.lognormal(7, 1.5, len(X))
    return InteractionRegressor("poisson").fit(X, y).terms_["order"].max() > 1


def uneven_noise(rng):
    X = pd.DataFrame(rng.normal(size=(1500, 5)) + 0.7 * rng.normal(size=(1500, 1)))
    y = np.sin(X[0]) + X[1] ** 2 / 3 + (X[2] > 0.3) + rng.normal(size=len(X)) * np.exp(X[3] / 2)
    return InteractionRegressor().fit(X, y).terms_["order"].max() > 1


def forced(rng):
    X = pd.DataFrame(rng.integers(0, 2, (1000, 2)).astype(str), columns=["treated", "sex"])
    X["age"] = rng.normal(size=len(X))
    y = rng.random(len(X)) < expit((X.treated == "1") * (0.5 - 0.6 * (X.sex == "1")) + X.age / 2)
    model = InteractionClassifier(force=[("treated", "sex")], base={"treated": "0", "sex": "0"}).fit(X, y)
    cell = model.rating_table().query("column_2 == 'sex'").iloc[-1]
    return np.log(cell.relativity), cell.low < np.exp(-0.6) < cell.high


def truths(runs):
    def each(trial, count):
        return np.array([trial(np.random.default_rng(seed)) for seed in range(count)], float)

    errors = each(tail, runs // 5)
    print(f"3a + ab: mean absolute error {np.median(errors):.3f}, and at most {errors.max():.3f}")
    for trial in (costs, uneven_noise):
        print(
            f"{trial.__name__}: a false joint term in {each(trial, runs).mean():.0%} of {runs} runs",
            flush=True,
        )
    contrast, covered = each(forced, 3 * runs).mean(axis=0)
    print(f"A forced contrast of -0.6: a mean of {contrast:.3f}, covered in {covered:.1%} of {3 * runs} runs")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--runs", type=int, default=100)
    arguments = parser.parse_args()
    claims(arguments.folder) if arguments.folder else truths(arguments.runs)
