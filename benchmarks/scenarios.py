"""Random tables whose truth is known. Nothing here imports interplay.

Each generator takes a NumPy ``Generator`` first and returns a `Table`. Where one pair is of interest, it is
the columns ``x0`` and ``x1``. A "law" is an array of probabilities indexed by (a, b, class).
"""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import entr, expit, ndtr, softmax


@dataclass(frozen=True)
class Table:
    data: pd.DataFrame | np.ndarray
    target: np.ndarray
    options: dict = field(default_factory=lambda: {"nominal": True})

    def using(self, **options):
        return replace(self, options=self.options | options)


def frame(columns):
    return pd.DataFrame({f"x{i}": column for i, column in enumerate(columns)})


def zipf(levels, skew):
    shares = np.arange(1.0, levels + 1) ** -skew
    return shares / shares.sum()


def independent_columns(rng, rows, levels, skew=0.0):
    return [rng.choice(count, rows, p=zipf(count, skew)) for count in levels]


def correlated_normals(rng, rows, count, correlation):
    common, own = rng.normal(size=rows), rng.normal(size=(count, rows))
    return np.sqrt(correlation) * common + np.sqrt(1 - correlation) * own


def correlated_columns(rng, rows, levels, correlation, skew=0.0):
    ranks = ndtr(correlated_normals(rng, rows, len(levels), correlation))
    edges = [zipf(count, skew).cumsum()[:-1] for count in levels]
    return [np.searchsorted(cuts, rank) for cuts, rank in zip(edges, ranks, strict=True)]


def coin(rng, logit):
    return (rng.random(len(logit)) < expit(logit)).astype(int)


# Tables in which every pair's gain is zero and no pair has a term of its own.


def noise(rng, rows, levels, skew=0.0, classes=(0.5, 0.5), correlation=0.0):
    """The target is independent of all columns, which may depend on each other."""
    columns = correlated_columns(rng, rows, levels, correlation, skew)
    return Table(frame(columns), rng.choice(len(classes), rows, p=classes))


def one_predictor(rng, rows, levels, skew=0.0, classes=2, agreement=0.85):
    """The target mostly follows x0. The other columns are independent of both, so no gain arises."""
    columns = independent_columns(rng, rows, levels, skew)
    follows = rng.random(rows) < agreement
    return Table(frame(columns), np.where(follows, columns[0] % classes, rng.integers(0, classes, rows)))


def gaps(rng, rows, levels):
    """Noise in which the columns lack from none to 70% of their cells."""
    table = noise(rng, rows, levels, skew=1.0, classes=(0.7, 0.3))
    absent = rng.random(table.data.shape) < np.linspace(0, 0.7, len(levels))
    return replace(table, data=table.data.mask(absent)).using(missing="drop")


def numeric_noise(rng, rows, slope=0.0):
    """A numeric target that depends on x0 at most, beside smooth, tied and nominal columns."""
    first = rng.normal(size=rows)
    mostly_zero = np.where(rng.random(rows) < 0.9, 0, rng.exponential(size=rows))
    numbers = [first, rng.lognormal(size=rows), rng.random(rows), mostly_zero, rng.poisson(3, rows)]
    data = frame(numbers + independent_columns(rng, rows, (2, 5, 12, 30), skew=1.0))
    target = np.exp(slope * first + rng.normal(size=rows))
    return Table(data, target, {"nominal": list(data.columns[len(numbers) :])})


def genotypes(rng, rows, columns, cases=0.5):
    """Allele frequencies run from 2% to 50%, so many columns have a level with a handful of rows."""
    frequency = np.geomspace(0.02, 0.5, columns).astype(np.float32)
    alleles = rng.random((2, rows, columns), np.float32) < frequency
    return Table(alleles.sum(axis=0, dtype=np.int8), (rng.random(rows) < cases).astype(int))


# Weighted noise. A weight that depends on the columns alone, or on the class alone, keeps them independent.


def lognormal_weights(rng, sigma, **shape):
    table = noise(rng, **shape)
    return table.using(weight=rng.lognormal(0, sigma, len(table.target)))


def column_weights(rng, ratio, **shape):
    """A stratified sample: rows with the first level of x0 weigh `ratio` times the others."""
    table = noise(rng, **shape)
    return table.using(weight=np.where(table.data["x0"] == 0, ratio, 1.0))


def class_weights(rng, ratio, **shape):
    """A case-control sample: rows of the first class weigh `ratio` times the others."""
    table = noise(rng, **shape)
    return table.using(weight=np.where(table.target == 0, ratio, 1.0))


def survey_weights(rng, adult, **shape):
    return noise(rng, len(adult), **shape).using(weight=adult["fnlwgt"].to_numpy())


def survey_with_shuffled_target(rng, adult, rows):
    """Real columns keep their real weights, and only the target is noise."""
    sample = adult.iloc[rng.choice(len(adult), rows, replace=False)]
    target = rng.permutation(sample["income"].to_numpy())
    return Table(sample.drop(columns=["income", "fnlwgt"]), target, {"weight": sample["fnlwgt"].to_numpy()})


# Logistic models with main effects only.


def additive_nominal(rng, rows, levels, correlation, effect, skew=0.0, classes=2):
    """Each level adds a normal score of deviation `effect` to each class's log-odds against the first."""
    columns = correlated_columns(rng, rows, levels, correlation, skew)
    # Only x0 and x1 get effects: summing a third predictor out of a logistic model breaks additivity.
    logits = np.zeros((rows, classes))
    for column, count in zip(columns[:2], levels[:2], strict=True):
        logits[:, 1:] += rng.normal(0, effect, (count, classes - 1))[column]
    logits -= logits.mean(axis=0)
    target = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return Table(frame(columns), target)


def additive_threshold(rng, rows, levels, slope):
    """The class is all but settled by whether the two columns sum to more than their middle value."""
    a, b = independent_columns(rng, rows, (levels, levels))
    return Table(frame([a, b]), coin(rng, slope * (a + b - levels + 0.5)))


def additive_numeric(rng, rows, correlation, curved=False):
    a, b = correlated_normals(rng, rows, 2, correlation)
    logit = a**2 - 1 + 1.5 * np.sin(2 * b) if curved else a + b
    return Table(frame([a, b]), coin(rng, logit), {})


# Laws with an exact gain.


def true_gain(law):
    """I(AB;Y) - I(A;Y) - I(B;Y) in bits."""

    def information(joint):
        return (entr(joint.sum(axis=0)).sum() + entr(joint.sum(axis=1)).sum() - entr(joint).sum()) / np.log(2)

    together = information(law.reshape(-1, law.shape[2]))
    return together - information(law.sum(axis=1)) - information(law.sum(axis=0))


def logistic_law(shape, effect=0.0, link=0.0, product=0.0, skew=0.0, intercept=0.0):
    """Each variable's levels get evenly spaced scores of variance 1, which the coefficients multiply.

    `link` ties the two columns together, `effect` ties each to the class, and `product` is their joint term.
    """
    scores = [np.linspace(-1, 1, count) for count in shape]
    a, b, y = np.ix_(*(score / score.std() for score in scores))
    columns = np.outer(zipf(shape[0], skew), zipf(shape[1], skew))[..., None] * np.exp(link * a * b)
    return columns / columns.sum() * softmax(y * (intercept + effect * (a + b) + product * a * b), axis=2)


def cancelling_law(shape, solve_for, **coefficients):
    """Raise the `link` (redundancy) or the `product` (synergy) until the gain is exactly zero."""

    def law(value):
        return logistic_law(shape, **coefficients, **{solve_for: value})

    return law(brentq(lambda value: true_gain(law(value)), 0, 2, xtol=1e-15))


def pure_law(rows, deviance):
    """A 3x3 pair without main effects, whose deviance in a sample of `rows` has the given mean."""
    pattern = np.add.outer(range(3), range(3)) % 3 - 1

    def law(shift):
        return np.stack([0.5 + shift * pattern, 0.5 - shift * pattern], axis=2) / 9

    # A sample adds the table's 4 degrees of freedom to the law's own deviance.
    return law(brentq(lambda shift: 2 * rows * np.log(2) * true_gain(law(shift)) + 4 - deviance, 0, 0.49))


def from_law(rng, law, rows):
    a, b, y = np.unravel_index(rng.choice(law.size, rows, p=law.ravel()), law.shape)
    return Table(frame([a, b]), y)


def weighted_from_law(rng, law, rows, sigma=0.0, class_ratio=1.0):
    """Sample the first class `class_ratio` times too rarely, with weights that restore the law."""
    class_weight = np.r_[class_ratio, np.ones(law.shape[2] - 1)]
    sampled = law / class_weight
    table = from_law(rng, sampled / sampled.sum(), rows)
    return table.using(weight=class_weight[table.target] * rng.lognormal(0, sigma, rows))


def hidden_in_noise(rng, law, rows, columns, most_levels):
    table = from_law(rng, law, rows)
    levels = np.linspace(2, most_levels, columns - 2).round().astype(int)
    pair = [table.data["x0"], table.data["x1"]]
    return replace(table, data=frame(pair + independent_columns(rng, rows, levels)))
