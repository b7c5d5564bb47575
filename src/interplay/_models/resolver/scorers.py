"""The wrapper's evaluation function: the KL score of each held-out row, given a set of attributes."""

from collections.abc import Sequence
from typing import Any, Protocol
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from interplay._arrays import Codes, Floats, Integers
from interplay._data.fitting import commonest, too_rare_to_name
from interplay._data.response import KeptRows
from interplay._models.base import TableEstimator
from interplay._models.naive_bayes import evidence
from interplay._models.resolver.folds import FOLDS, Folds
from interplay._models.resolver.joining import Attribute
from interplay._stats.information import kl_losses


class Scorer(Protocol):
    def losses(self, attributes: Sequence[Attribute]) -> Floats:
        """One for each of the folds' held rows, in nats."""


class NaiveBayesScorer:
    """Naive Bayes is a sum of votes, so a change of attributes only takes some away and adds others."""

    def __init__(self, folds: Folds, m: float, max_levels: int) -> None:
        self._folds, self._m, self._max_levels = folds, m, max_levels
        totals = np.array([np.bincount(folds.labels, weights) for weights in folds.learning[:FOLDS]]) + 1e-9
        self._priors = totals / totals.sum(axis=1, keepdims=True)
        self._scores = np.log(self._priors).T.take(folds.held_fold, axis=1)  # (classes, held rows)
        held = len(folds.held_row)
        self._truth = folds.labels[folds.held_row].astype(np.int64) * held + np.arange(held)
        self._voting: dict[Attribute, None] = {}
        self._tables: WeakKeyDictionary[Attribute, tuple[Floats, Codes]] = WeakKeyDictionary()

    def losses(self, attributes: Sequence[Attribute]) -> Floats:
        wanted = dict.fromkeys(attributes)
        for attribute in self._voting | wanted:
            if attribute not in wanted:
                self._scores -= self._votes(attribute)
            elif attribute not in self._voting:
                self._scores += self._votes(attribute)
        self._voting = wanted
        odds = np.exp(self._scores - self._scores.max(axis=0))
        return kl_losses(odds.take(self._truth) / odds.sum(axis=0))

    def _votes(self, attribute: Attribute) -> Floats:
        folds = self._folds
        if attribute not in self._tables:
            table = np.zeros((folds.class_count, FOLDS, int(attribute.codes.max()) + 1))
            for fold in range(FOLDS):
                counts = self._pooled(folds.count([attribute.codes[fold]], fold))
                table[:, fold, : len(counts)] = evidence(counts, self._priors[fold], self._m).T
            self._tables[attribute] = table, attribute.codes[folds.held_fold, folds.held_row]
        table, codes = self._tables[attribute]
        return table.reshape(len(table), -1).take(folds.held_fold * table.shape[2] + codes, axis=1)

    def _pooled(self, counts: Floats) -> Floats:
        """The classifier will pool the rarest levels, so a large join must earn its place that way."""
        rows = counts.sum(axis=1)
        seen = np.flatnonzero(rows)
        unnamed = too_rare_to_name(rows[seen])
        rare = seen[unnamed | ~commonest(rows[seen], np.zeros(len(seen), np.bool_), self._max_levels)]
        if unnamed.any():  # A level that the fold never met goes with those.
            rare = np.append(rare, np.flatnonzero(rows == 0))
        pooled = counts.copy()
        pooled[rare] = counts[rare].sum(axis=0)
        return pooled


class RefittingScorer:
    """Any classifier. Ours are given categories, and others a column of 0 and 1 for each level."""

    def __init__(self, folds: Folds, estimator: Any, seed: int) -> None:
        self._folds, self._estimator = folds, clone(estimator)
        options = self._estimator.get_params().items()
        unseeded = [name for name, value in options if name.endswith("random_state") and value is None]
        self._estimator.set_params(**dict.fromkeys(unseeded, seed))
        self._method = next(
            name for name in ("predict_proba", "decision_function", "predict") if hasattr(estimator, name)
        )

    def losses(self, attributes: Sequence[Attribute]) -> Floats:
        folds = self._folds
        answers = np.zeros((len(folds.held_row), folds.class_count))
        for fold in np.unique(folds.held_fold):
            answers[folds.held_fold == fold] = self._answers(attributes, fold)
        truth = folds.labels[folds.held_row]
        if self._method != "predict_proba":  # As in section 8.1, a logistic curve makes them probabilities.
            answers = (
                LogisticRegression(max_iter=1000)
                .fit(answers, truth, folds.held_weight)
                .predict_proba(answers)
            )
        return kl_losses(answers[np.arange(len(truth)), truth])

    def _answers(self, attributes: Sequence[Attribute], fold: int) -> Floats:
        folds, weights = self._folds, self._folds.learning[fold]
        rows, held = np.flatnonzero(weights), folds.held_row[folds.held_fold == fold]
        answers = np.zeros((len(held), folds.class_count))
        shares = np.bincount(folds.labels, weights) / weights.sum()
        if not attributes or np.count_nonzero(shares) < 2:
            return np.tile(shares, (len(held), 1))
        X = self._design(np.array([attribute.codes[fold] for attribute in attributes]), rows)
        take = X.iloc if isinstance(X, pd.DataFrame) else X
        model, options = clone(self._estimator), dict[str, Any]()
        if isinstance(model, TableEstimator):  # It need not find out again what the weights are.
            options["sample_weight"] = KeptRows(rows=len(rows), weights=weights[rows], weighting="frequency")
        elif has_fit_parameter(model, "sample_weight"):
            options["sample_weight"] = weights[rows]
        else:
            rows = rows.repeat(np.maximum(weights[rows].round(), 1).astype(np.int64))
        given = getattr(model.fit(take[rows], folds.labels[rows], **options), self._method)(take[held])
        if self._method == "predict":
            answers[np.arange(len(held)), given] = 1
        else:
            answers[:, np.flatnonzero(shares)] = (
                given if given.ndim == 2 else np.column_stack([-given, given])
            )
        return answers

    def _design(self, codes: Codes, learning: Integers) -> Any:
        if isinstance(self._estimator, TableEstimator):
            return pd.DataFrame({f"x{i}": pd.Categorical(own) for i, own in enumerate(codes)})
        widths = codes.max(axis=1).astype(np.int64)
        attribute, row = np.nonzero(codes)
        places = (np.cumsum(widths) - widths - 1)[attribute] + codes[attribute, row]
        X = csr_matrix((np.ones(len(row)), (row, places)), shape=(codes.shape[1], widths.sum()))
        X = X[:, np.flatnonzero(X[learning].getnnz(axis=0))]  # A level of held rows alone is unseen.
        return X if get_tags(self._estimator).input_tags.sparse else X.toarray()
