"""Labelled rows: how they are split into folds, and how a model is fitted on some of them."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import narwhals as nw
import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.model_selection import check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from interplay._arrays import Floats, Integers
from interplay._checks import row_weights
from interplay._data.lookalikes import as_classes
from interplay._data.prepare import prepare_by_labels
from interplay._data.rules import TableRules
from interplay._errors import InputError
from interplay._folds import Split, deal, require_cases
from interplay._io import open_table
from interplay._io.alignment import require_same_order
from interplay._io.tables import TypedTable
from interplay._validate.inputs import read_labels

_Fit: TypeAlias = Callable[[Any, Integers, Floats], Any]  # a model, the rows to learn from, and their weights


class Worth(NamedTuple):
    """What a sample's rows are as evidence. Each array has an entry for each row of some weight."""

    cases: Floats
    groups: Integers | None  # where rows are no counts of cases: those of one group belong together


class Sample:
    def __init__(self, X: Any, y: Any, sample_weight: Any, fit: _Fit | None = None) -> None:
        self._fit = fit or self._fitted_copy
        require_same_order(X, y, "target")
        require_same_order(X if isinstance(X, pd.DataFrame) else y, sample_weight, "sample_weight")
        labels = as_classes(read_labels(y))
        self.X, self.y = indexable(X), labels.to_numpy()
        self.codes, self.classes = pd.factorize(labels, sort=True)
        if row_count(self.X) != len(labels):
            raise InputError(
                f"y has {len(labels):,} values, but X has {row_count(self.X):,} rows. Give one each."
            )
        self.weights = row_weights("sample_weight", sample_weight, len(labels))
        self.rows = np.flatnonzero(self.weights)
        if len(np.unique(self.codes[self.rows])) < 2:
            only = self.classes.tolist()[self.codes[self.rows[0]]]
            raise InputError(f"y has only one class, {only!r}. Give rows of two classes or more.")

    def take(self, rows: Integers) -> Any:
        if isinstance(self.X, pd.DataFrame | TypedTable):
            return self.X.take(rows)
        if isinstance(self.X, np.ndarray) or issparse(self.X):
            return self.X[rows]
        return nw.from_native(self.X, eager_only=True)[rows].to_native()

    def worth(self) -> Worth:
        """Read the table as our estimators do. If they cannot, each row is taken to stand by itself."""
        places: Integers = np.arange(len(self.rows))
        by_themselves = Worth(np.ones(len(places)), places)
        if issparse(self.X) or len(self.X.shape) != 2:
            return by_themselves
        try:
            _, response = prepare_by_labels(open_table(self.X), TableRules(), self.codes, self.weights)
        except InputError:
            return by_themselves
        places = places if response.merged_into is None else response.merged_into[:]
        if response.clusters is not None:
            return by_themselves._replace(groups=response.clusters[:][places])
        if response.weights is None or response.weighting == "weight":
            return by_themselves._replace(groups=places)
        if response.merged_into is None:
            return Worth(response.weights[:], None)
        # Each case was copied, and like rows are several cases. So those rows take turns in being each.
        cases = response.weights[:].astype(np.int64)
        turns = pd.Series(places).groupby(places).cumcount().to_numpy() % cases[places]
        return by_themselves._replace(groups=(np.cumsum(cases) - cases)[places] + turns)

    def folds(self, cv: Any, random_state: Any) -> tuple["Sample", list[Split]]:
        """The sample that is returned has a row for each part of one that was dealt to several folds."""
        if not isinstance(cv, Integral):
            splits = check_cv(cv, self.y, classifier=True).split(self.X, self.y)
            folds = [tuple(np.intersect1d(self.rows, part) for part in split) for split in splits]
            if not folds or not all(len(train) and len(test) for train, test in folds):
                raise InputError("cv gave a fold with no rows to learn from or to score. Choose other folds.")
            return self, [(train, test) for train, test in folds]
        cases, groups = self.worth()
        require_cases("cv", int(cv), cases, groups)
        dealt = deal(cases, int(cv), random_state, self.codes[self.rows], groups)
        rows = self.rows[dealt.row]
        weights = self.weights[rows] / cases[dealt.row] * dealt.frequency
        return Sample(self.take(rows), self.y[rows], weights), dealt.splits()

    def _fitted_copy(self, model: Any, rows: Integers, weights: Floats) -> Any:
        options = weight_options(model, weights) if (weights != 1).any() else {}
        # The weights are addressed to a pipeline's steps by name, which routing would refuse.
        with config_context(enable_metadata_routing=False if options else None):
            return clone(model).fit(self.take(rows), self.y[rows], **options)

    def prior(self, rows: Integers, weights: Floats) -> Floats:
        counts = np.bincount(self.codes[rows], weights, len(self.classes))
        return np.asarray(counts / counts.sum())

    def predictions(self, model: Any, rows: Integers, weights: Floats, new: Any) -> Floats:
        """Fit a copy on the rows, and give a column for every class. `None` is the timid learner."""
        prior, count = self.prior(rows, weights), row_count(new)
        if model is None or np.count_nonzero(prior) == 1:  # Most learners refuse a single class.
            return np.tile(prior, (count, 1))
        fitted = self._fit(model, rows, weights)
        probabilities = np.zeros((count, len(self.classes)))
        probabilities[:, self.classes.get_indexer(fitted.classes_)] = fitted.predict_proba(new)
        return probabilities


def check_classifier(name: str, model: Any) -> None:
    if not hasattr(model, "predict_proba"):
        raise InputError(f"{name} gives no probabilities. Wrap a classifier in CalibratedClassifierCV.")


def indexable(X: Any) -> Any:
    if issparse(X):
        return X.tocsr()
    if hasattr(X, "columns") or isinstance(X, TypedTable):
        return X
    return np.asarray(X, object if isinstance(X, list | tuple) else None)


def row_count(X: Any) -> int:
    return X.rows if isinstance(X, TypedTable) else int(X.shape[0])


def weight_options(model: Any, weights: Any) -> dict[str, Any]:
    """The arguments of `fit` that carry weights to the classifier, and to each step that takes them."""
    return dict.fromkeys(_weight_options(model), weights)


def _weight_options(model: Any, required: bool = True) -> list[str]:
    if isinstance(model, Pipeline):
        return [
            f"{name}__{option}"
            for name, step in model.steps
            if hasattr(step, "fit")
            for option in _weight_options(step, required and step is model.steps[-1][1])
        ]
    if has_fit_parameter(model, "sample_weight"):
        return ["sample_weight"]
    if required:
        raise InputError(f"{type(model).__name__} takes no sample_weight. Repeat the rows instead.")
    return []


def takes_weights(model: Any) -> bool:
    if isinstance(model, Pipeline):
        return takes_weights(model.steps[-1][1])
    return bool(has_fit_parameter(model, "sample_weight"))
