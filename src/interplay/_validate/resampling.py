"""Refitting on parts of the rows: comparisons, learning curves and the spread of a prediction."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from interplay._checks import whole_number
from interplay._errors import InputError
from interplay._folds import Split
from interplay._validate.inputs import read_costs
from interplay._validate.ordering import ordering_scores
from interplay._validate.sample import Sample, check_classifier, indexable, row_count, takes_weights
from interplay._validate.scores import error_rate, information_score, kl_score, regret

TIMID = "timid"


def compare(
    models: Mapping[str, Any],
    X: Any,
    y: Any,
    *,
    cv: Any = 10,
    sample_weight: Any = None,
    random_state: Any = 0,
    costs: Any = None,
) -> pd.DataFrame:
    """Cross-validate classifiers on the same folds, beside the timid learner, which ignores every column.

    Parameters
    ----------
    models : mapping of str to classifier
        Each is copied and fitted anew in every fold.
    X : frame or array (rows, columns)
    y : sequence (rows,)
    cv : int, splitter or list of (train, test)
        A number gives shuffled, stratified folds, in which a row's copies stay together, as do the rows of
        one person if a column names them. A class may have fewer rows than there are folds.
    sample_weight : sequence (rows,), optional
        Weighs both fitting and scoring. A row stays whole, unless the weights count its cases.
    random_state : int
    costs : array or frame, optional
        As in `least_cost`, an array being in the order of the sorted classes. Adds the regret.

    Returns
    -------
    pandas.DataFrame
        A row for each model in the order given, then ``"timid"``. The columns are ``model``, ``kl``
        (nats), ``error_rate`` (a share), ``information_score`` (bits) and ``regret``. Each score is the
        mean over all rows, and is followed by its standard error over the folds, as in ``kl_se``.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from interplay.datasets import parity
    >>> xor = parity(200, 2)
    >>> table = compare({"tree": DecisionTreeClassifier()}, xor.X, xor.y)
    >>> table[["model", "kl"]].round(1)
       model   kl
    0   tree  0.0
    1  timid  0.7
    """
    return _comparison(models, *Sample(X, y, sample_weight).folds(cv, random_state), costs)


def learning_curve(
    models: Mapping[str, Any],
    X: Any,
    y: Any,
    *,
    shares: Sequence[float] = (0.05, 0.1, 0.2, 0.5, 1.0),
    cv: Any = 10,
    sample_weight: Any = None,
    random_state: Any = 0,
    costs: Any = None,
) -> pd.DataFrame:
    """The table of `compare`, for models that learn from each of several `shares` of a fold's rows.

    The rows scored are the same at every share, and a smaller training set lies within a larger one.
    Two more columns come first: ``share``, and ``rows``, the mean number learned from.

    Examples
    --------
    >>> learning_curve({}, [[0]] * 40, [0, 1] * 20, shares=[0.5, 1], cv=2)["rows"].tolist()
    [10, 20]
    """
    if not len(shares) or not all(0 < share <= 1 for share in shares):
        raise InputError(f"shares is {shares!r}. Give numbers above 0 and up to 1.")
    sample, splits = Sample(X, y, sample_weight).folds(cv, random_state)
    rng = check_random_state(random_state)
    folds = [(rng.permutation(train), test) for train, test in splits]
    tables = []
    for share in shares:
        smaller = [(np.sort(train[: max(1, round(share * len(train)))]), test) for train, test in folds]
        table = _comparison(models, sample, smaller, costs)
        table.insert(0, "rows", round(sum(len(train) for train, _ in smaller) / len(smaller)))
        table.insert(0, "share", float(share))
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def prediction_spread(
    model: Any,
    X: Any,
    y: Any,
    new: Any,
    *,
    resamples: int = 100,
    sample_weight: Any = None,
    random_state: Any = 0,
) -> pd.DataFrame:
    """How far the probabilities for the rows of `new` move when the model is refitted on bootstrap samples.

    This is the first-order uncertainty of section 2.4.4: a probability of one half may be well known, or
    a guess. What is drawn is what `compare` deals to its folds.

    Returns
    -------
    pandas.DataFrame
        A line for each ``row`` (its position in `new`) and ``class``, with the probability's ``mean``,
        its standard deviation ``std``, and ``low`` and ``high``, which enclose 95% of the resamples.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> prediction_spread(DummyClassifier(), [[0]] * 100, [0, 1] * 50, [[0]])["mean"].round(1).tolist()
    [0.5, 0.5]
    """
    whole_number("resamples", resamples, 2)
    check_classifier("The model", model)
    sample, rng, new = Sample(X, y, sample_weight), check_random_state(random_state), indexable(new)
    cases, groups = sample.worth()
    units = cases if groups is None else np.ones(groups.max() + 1)
    draws = []
    for _ in range(resamples):
        drawn = rng.multinomial(round(units.sum()), units / units.sum())
        counts = drawn if groups is None else drawn[groups]
        # Copies of a row would leak across a model's own validation split, so weights serve where they can.
        if sample_weight is None and not takes_weights(model):
            rows = np.repeat(sample.rows, counts)
            weights = np.ones(len(rows))
        else:
            rows = sample.rows[counts > 0]
            weights = (sample.weights[sample.rows] / cases * counts)[counts > 0]
        draws.append(sample.predictions(model, rows, weights, new).ravel())
    low, high = np.quantile(draws, [0.025, 0.975], axis=0)
    cells = pd.MultiIndex.from_product([range(row_count(new)), sample.classes], names=["row", "class"])
    spread = {"mean": np.mean(draws, axis=0), "std": np.std(draws, axis=0, ddof=1), "low": low, "high": high}
    return pd.DataFrame(spread, cells).reset_index()


def _comparison(
    models: Mapping[str, Any], sample: Sample, folds: Sequence[Split], costs: Any
) -> pd.DataFrame:
    if not isinstance(models, Mapping) or TIMID in models:
        raise InputError(f"models must map names to classifiers. The name {TIMID!r} is taken.")
    for name, model in models.items():
        check_classifier(f"The model {name!r}", model)
    if costs is not None:
        read_costs(costs, sample.classes)  # Refuse bad costs before the first fit.
    models = {**models, TIMID: None}
    return pd.DataFrame(
        [{"model": name, **class_scores(models[name], sample, folds, costs)} for name in models]
    )


def class_scores(
    model: Any, sample: Sample, folds: Iterable[Split], costs: Any = None, *, event: Any = None
) -> dict[str, float]:
    """A classifier's scores and their standard errors, with the Gini and the lift of any `event` class.

    `None` is the timid learner, and a frame holds probabilities that are already there.
    """
    scores, sizes = [], []
    for train, test in folds:
        weights = sample.weights[train]
        if isinstance(model, pd.DataFrame):
            outcome = sample.y[test], model[sample.classes].to_numpy()[test]
        else:
            outcome = sample.y[test], sample.predictions(model, train, weights, sample.take(test))
        given = {"classes": sample.classes, "sample_weight": sample.weights[test]}
        prior = pd.Series(sample.prior(train, weights), sample.classes)
        own = {
            "kl": kl_score(*outcome, **given),
            "error_rate": error_rate(*outcome, **given),
            "information_score": information_score(*outcome, prior=prior, **given),
        }
        if event is not None:
            chances = outcome[1][:, sample.classes.get_loc(event)]
            own |= ordering_scores(outcome[0] == event, chances, sample_weight=sample.weights[test])
        scores.append(own if costs is None else {**own, "regret": regret(*outcome, costs, **given)})
        sizes.append(sample.weights[test].sum())
    return averaged(scores, sizes)


def averaged(scores: Sequence[Mapping[str, float]], sizes: Sequence[float]) -> dict[str, float]:
    """Each score's mean over the folds, and its standard error."""
    by_fold, record = pd.DataFrame(scores), {}
    for score in by_fold.columns:
        known = by_fold[score].notna().to_numpy()  # A fold with no event has no Gini.
        if known.any():
            own, weights = by_fold[score][known], np.asarray(sizes)[known].tolist()
            record[score] = float(np.average(own, weights=weights))
            record[f"{score}_se"] = _standard_error(own - record[score], weights)
    return record


def _standard_error(deviations: Any, sizes: Sequence[float]) -> float:
    """That of a weighted mean, which for equal folds is the usual one."""
    count, shares = len(sizes), np.divide(sizes, sum(sizes))
    return float(np.sqrt(np.sum((shares * deviations) ** 2) * count / (count - 1))) if count > 1 else np.nan
