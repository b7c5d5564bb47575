"""Does `suggest_terms` find the term that a fitted GLM lacks, and stay quiet when it lacks none?

python -m benchmarks.suggestions [--only SUBSTRING ...] [--share OF_THE_RUNS]

Each run is seeded by its scenario's name and its number, so a short run is the start of a long one.
The models are fitted by statsmodels, on cells where the factors allow it.
"""

import argparse
import time
import warnings
import zlib
from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.special import expit, ndtri, softmax
from statsmodels.tools.sm_exceptions import PerfectSeparationWarning

import interplay

ALPHA = 0.05
POLICIES = 300_000
TARIFF = {"age": 6, "bonus": 5, "vehicle": 5, "region": 6, "fuel": 2, "use": 2}
LAWS = {
    "binomial": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
    "gaussian": sm.families.Gaussian(),
    "gamma": sm.families.Gamma(sm.families.links.Log()),
}


def factors(rng, rows, levels, *, correlation=0.5, skew=1.0):
    """Cut normals that are all correlated. A factor's first level is `skew` times as common as its last."""
    shared, columns = rng.normal(size=rows) * correlation**0.5, {}
    for name, count in levels.items():
        shares = np.geomspace(skew, 1, count)
        cuts = ndtri(shares.cumsum()[:-1] / shares.sum())
        columns[name] = np.searchsorted(cuts, shared + rng.normal(size=rows) * (1 - correlation) ** 0.5)
    return pd.DataFrame(columns)


def additive(rng, table, spread):
    return sum(rng.normal(0, spread, codes.max() + 1)[codes] for _, codes in table.items())


def design(cells, terms):
    """A constant, then indicators for each term: a name, or a pair whose main effects are listed too."""

    def indicators(name):
        return pd.get_dummies(cells[name]).to_numpy(float)[:, 1:]

    blocks = [np.ones((len(cells), 1))]
    for term in terms:
        if isinstance(term, str):
            blocks.append(indicators(term))
        else:
            blocks += [line[:, None] * indicators(term[1]) for line in indicators(term[0]).T]
    return np.hstack(blocks)


def fitted(table, terms, family, target, exposure):
    """Each row's mean per unit of exposure, and the deviance but for a constant."""
    cell = np.ravel_multi_index(table.to_numpy().T, table.max() + 1)
    _, first, cell = np.unique(cell, return_index=True, return_inverse=True)
    total = np.bincount(cell, exposure)
    means = np.bincount(cell, target) / total
    with warnings.catch_warnings(action="ignore", category=PerfectSeparationWarning):
        fit = sm.GLM(means, design(table.iloc[first], terms), LAWS[family], var_weights=total).fit(tol=1e-6)
    return fit.mu[cell], fit.deviance


def portfolio(rng, lacking=None):
    """Claims at about 0.1 a policy-year, from six factors whose latent correlations are 0.5."""
    table = factors(rng, POLICIES, TARIFF, skew=3)
    scores = np.log(0.1) + additive(rng, table.drop(columns="vehicle"), 0.2) + 0.1 * (table.vehicle - 2)
    if lacking == ("age", "vehicle"):
        scores += 0.4 * ((table.age <= 1) & (table.vehicle >= 2))
    exposure = rng.uniform(0.1, 1, POLICIES)
    claims = rng.poisson(exposure * np.exp(scores))
    terms = [name for name in TARIFF if name != lacking]
    fit = partial(fitted, table, family="poisson", target=claims, exposure=exposure)
    rates, deviance = fit(terms)
    found = interplay.suggest_terms(table, claims, rates * exposure, "poisson", nominal=True, threads=1)
    return found, lacking and deviance - fit([*terms, lacking])[1]


def lacking_term(rng, term):
    found, refitted = portfolio(rng, term)
    names = [(a,) if pd.isna(b) else (a, b) for a, b in zip(found.a, found.b, strict=True)]
    place = names.index((term,) if isinstance(term, str) else term)
    pairs = found.drop(index=place).dropna()
    return place == 0, found.deviance[place] / refitted, (pairs.q <= ALPHA).any()


def draw(rng, family, scores, *, extra=0.0):
    if family == "gaussian":
        return scores + rng.normal(size=len(scores))
    if family == "binomial":
        return (rng.random(len(scores)) < expit(scores)).astype(int)
    if family == "gamma":
        return rng.gamma(1, np.exp(scores))
    return rng.poisson(np.exp(scores) * (rng.gamma(1 / extra, extra, len(scores)) if extra else 1))


def complete_model(rng, family, *, levels=(2, 3, 4, 6), skew=3, base=-0.5, extra=0.0, weighting=None):
    rows = 3000
    table = factors(rng, rows, dict(zip("abcd", levels, strict=True)), skew=skew)
    target = draw(rng, family, base + additive(rng, table, 0.3), extra=extra)
    weights, options = np.ones(rows), {}
    if weighting == "weight":
        options["weight"] = weights = rng.lognormal(0, 1, rows)
    data = table.assign(y=target, mean=fitted(table, list(table), family, target * weights, weights)[0])
    if weighting == "frequency":
        data, options = data.value_counts().reset_index(), {"frequency": "count"}
    return interplay.suggest_terms(data, "y", "mean", family, threads=1, **options)


def totals(rng, extra):
    """A row for each of 144 cells, with exposures that differ a hundredfold."""
    table = pd.DataFrame(np.indices((2, 3, 4, 6)).reshape(4, -1).T, columns=list("abcd"))
    exposure = rng.lognormal(5.5, 1, len(table))
    claims = draw(rng, "poisson", np.log(0.1 * exposure) + additive(rng, table, 0.3), extra=extra)
    rates, _ = fitted(table, list(table), "poisson", claims, exposure)
    return interplay.suggest_terms(table, claims, rates * exposure, "poisson", threads=1)


def three_classes(rng):
    table = factors(rng, 3000, {"a": 2, "b": 3, "c": 4, "d": 6}, skew=3)
    shares = softmax(np.column_stack([additive(rng, table, 0.3) for _ in range(3)]), axis=1)
    target = (rng.random(len(table))[:, None] > shares.cumsum(axis=1)[:, :2]).sum(axis=1)
    fit = sm.MNLogit(target, design(table, list(table))).fit(disp=False)
    return interplay.suggest_terms(table, target, fit.predict(), threads=1)


def line_for_a_curve(rng, family, rows=20_000):
    """Only pairs count as findings here, since the curve is a main effect that the model does lack."""
    table = pd.DataFrame(0.8**0.5 * rng.normal(size=(rows, 1)) + 0.2**0.5 * rng.normal(size=(rows, 3)))
    curve = table[0] ** 2 if family == "gaussian" else -0.4 * table[0] ** 2
    target = draw(rng, family, (curve + 0.3 * table[1]).to_numpy())
    fit = sm.GLM(target, sm.add_constant(table), LAWS[family]).fit()
    return interplay.suggest_terms(table.add_prefix("x"), target, fit.mu, family, threads=1).dropna()


SPARSE = {"levels": (4, 8, 12, 20), "skew": 20}
LACKING = {
    "tariff lacks a pair": (partial(lacking_term, term=("age", "vehicle")), 20),
    "tariff lacks a main effect": (partial(lacking_term, term="vehicle"), 10),
}
COMPLETE = {
    "tariff lacks nothing": (lambda rng: portfolio(rng)[0], 100),
    **{family: (partial(complete_model, family=family), 200) for family in LAWS},
    "multinomial": (three_classes, 200),
    "over-dispersed counts": (partial(complete_model, family="poisson", extra=3.0), 200),
    "aggregated counts": (partial(totals, extra=0.0), 200),
    "aggregated counts, over-dispersed": (partial(totals, extra=0.01), 200),
    "sparse counts": (partial(complete_model, family="poisson", base=-2, **SPARSE), 100),
    "sparse binomial": (partial(complete_model, family="binomial", base=-2, **SPARSE), 100),
    "sparse gamma": (partial(complete_model, family="gamma", **SPARSE), 100),
    "sampling weights": (partial(complete_model, family="binomial", weighting="weight"), 200),
    "frequencies": (partial(complete_model, family="poisson", weighting="frequency"), 200),
    "line for a curve, gaussian": (partial(line_for_a_curve, family="gaussian"), 40),
    "line for a curve, poisson": (partial(line_for_a_curve, family="poisson"), 40),
}


def summary_of_lacking(results):
    first, ratios, others = np.array(results, float).T
    return (
        f"first in {first.sum():.0f}, deviance {ratios.min():.3f} to {ratios.max():.3f} of a full refit's, "
        f"another pair found in {others.sum():.0f}"
    )


def summary_of_complete(results):
    found = sum((frame.q <= ALPHA).any() for frame in results)
    small = (pd.concat(results).dropna().p <= ALPHA).mean()
    return f"a finding in {found} ({found / len(results):.1%}), pairs with p <= {ALPHA}: {small:.1%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="run the scenarios whose names hold one")
    parser.add_argument("--share", type=float, default=1.0, help="multiply the numbers of runs by this")
    options = parser.parse_args()
    for scenarios, summary in ((LACKING, summary_of_lacking), (COMPLETE, summary_of_complete)):
        for name, (run, runs) in scenarios.items():
            if any(part in name for part in options.only):
                seed, start = zlib.crc32(name.encode()), time.process_time()
                seeds = range(max(round(runs * options.share), 1))
                results = [run(np.random.default_rng([seed, at])) for at in seeds]
                seconds = time.process_time() - start
                print(f"{name}: {len(results)} runs, {summary(results)} [{seconds:.0f} CPU-s]", flush=True)


if __name__ == "__main__":
    main()
