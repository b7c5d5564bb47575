"""Cross-validate our own estimators on a typed table, with its frequencies, offset and exposure."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone, is_classifier
from sklearn.metrics import mean_absolute_error, mean_tweedie_deviance
from sklearn.model_selection import KFold

from interplay._arrays import Floats, Integers
from interplay._errors import InputError
from interplay._io.columns import EXACT_INTEGERS
from interplay._io.tables import TypedTable
from interplay._progress import listener, unmeasured
from interplay._validate.resampling import averaged, compare

_TWEEDIE_POWERS = {"gaussian": 0, "poisson": 1, "gamma": 2}


@dataclass(frozen=True)
class Cases:
    table: TypedTable
    target: str
    labels: NDArray[Any]  # floats for a regressor
    frequencies: Floats | None
    offsets: dict[str, str]  # "offset" and "exposure", where given: columns of `table`

    def fit(self, model: Any, table: TypedTable, labels: Any, weights: Floats | None) -> Any:
        keywords = [f"{step}__sample_weight" for step, _ in getattr(model, "steps", ())] or ["sample_weight"]
        with unmeasured():
            return clone(model).fit(table, labels, **dict.fromkeys(keywords, weights), **self.offsets)


def cross_validate(models: Mapping[str, Any], cases: Cases, folds: int) -> pd.DataFrame:
    """Score classifiers, or regressors of one family, beside the timid model. The best comes first."""
    if is_classifier(next(iter(models.values()))):
        scores = _classifier_scores(models, cases, folds)
    else:
        scores = _regressor_scores(models, cases, folds)
    return scores.sort_values(scores.columns[1], kind="stable", ignore_index=True)


class _OnNumbers(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """`compare` splits the numbers of the rows, and this turns them back into typed columns."""

    def __init__(self, learn: Callable[..., Any], take: Callable[[Integers], TypedTable]) -> None:
        self.learn, self.take = learn, take

    def fit(self, X: Integers, y: Any, sample_weight: Floats | None = None) -> Self:
        self.model_ = self.learn(self.take(X), y, sample_weight)
        self.classes_ = self.model_.classes_
        return self

    def predict_proba(self, X: Integers) -> Any:
        return self.model_.predict_proba(self.take(X))


def _learner(models: Mapping[str, Any], name: str, cases: Cases, folds: int) -> Callable[..., Any]:
    stage, done = f"Cross-validating {name} ({[*models].index(name) + 1} of {len(models)})", count()

    def learn(table: TypedTable, labels: Any, weights: Floats | None) -> Any:
        listener().advance(stage, next(done), folds)
        return cases.fit(models[name], table, labels, weights)

    return learn


def _classifier_scores(models: Mapping[str, Any], cases: Cases, folds: int) -> pd.DataFrame:
    """A model that refuses the data is left out, with a note."""
    rows, weights, cv = _deal(cases, folds)
    tables, refusals = [], []
    for name in models:
        model = _OnNumbers(_learner(models, name, cases, folds), lambda X: cases.table.take(X[:, 0]))
        try:
            tables.append(
                compare({name: model}, rows[:, None], cases.labels[rows], cv=cv, sample_weight=weights)
            )
        except InputError as refusal:
            refusals.append((name, refusal))
    if not tables:
        raise refusals[0][1]
    for name, why in refusals:
        listener().note(f"warning: The model {name} was left out. {why}")
    return pd.concat(tables).drop_duplicates("model", keep="last")


def _regressor_scores(models: Mapping[str, Any], cases: Cases, folds: int) -> pd.DataFrame:
    """The timid model has an intercept, and the offset and exposure."""
    rows, weights, cv = _deal(cases, folds)
    splits = cv if isinstance(cv, list) else list(KFold(cv, shuffle=True, random_state=0).split(rows))
    if len(splits) < 2:
        raise InputError("Every case fell into one fold. Give more rows.")
    weights, target = np.ones(len(rows)) if weights is None else weights, cases.labels[rows]
    first = next(iter(models.values()))
    if first.family == "poisson" and not all(target[train].any() for train, _ in splits):
        raise InputError(
            f"Every count of {cases.target!r} above zero is in one fold, so the others have nothing to "
            "learn from. Give more rows."
        )
    models = {**models, "timid": clone(first).set_params(force=(), forbid=cases.table.names)}
    sizes: Sequence[float] = [weights[test].sum() for _, test in splits]
    records = []
    for name in models:
        learn, scores = _learner(models, name, cases, len(splits)), []
        for train, test in splits:
            model = learn(cases.table.take(rows[train]), target[train], weights[train])
            outcome = target[test], model.predict(cases.table.take(rows[test]))
            given = {"sample_weight": weights[test]}
            deviance = mean_tweedie_deviance(*outcome, power=_TWEEDIE_POWERS[first.family], **given)
            scores.append({"deviance": deviance, "absolute_error": mean_absolute_error(*outcome, **given)})
        records.append({"model": name, **averaged(pd.DataFrame(scores), sizes)})
    return pd.DataFrame(records)


def _deal(cases: Cases, folds: int) -> tuple[Integers, Floats | None, Any]:
    """A row that stands for many cases is shared among the folds, as those cases would be."""
    counts = cases.frequencies
    is_shared = counts is not None and not (counts % 1).any() and 1 < counts.max() < EXACT_INTEGERS
    total = int(counts.sum()) if counts is not None and is_shared else cases.table.rows
    if folds > total:
        raise InputError(f"folds cannot be {folds:,} for {total:,} rows. Give fewer folds than rows.")
    if counts is None or not is_shared:
        return np.arange(total), counts, folds
    shares = np.random.default_rng(0).multinomial(counts.astype(np.int64), np.full(folds, 1 / folds))
    rows, fold_of = np.nonzero(shares)
    splits = [
        (np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)) for fold in np.unique(fold_of)
    ]
    return rows, shares[rows, fold_of].astype(np.float64), splits
