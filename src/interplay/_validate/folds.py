"""Cross-validate our own estimators on a typed table, with its frequencies, offset and exposure."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier
from sklearn.metrics import mean_absolute_error, mean_tweedie_deviance

from interplay._arrays import Floats, Integers
from interplay._data.response import KeptRows
from interplay._errors import InputError
from interplay._folds import Deal, Split, deal, require_cases
from interplay._io.cells.text import as_numbers
from interplay._io.tables import TypedTable
from interplay._progress import listener, unmeasured
from interplay._stats.families import family_named
from interplay._validate.ordering import ordering_scores
from interplay._validate.resampling import TIMID, averaged, class_scores
from interplay._validate.sample import Sample, weight_options


@dataclass(frozen=True)
class Cases:
    table: TypedTable
    target: str
    labels: NDArray[Any]  # floats for a regressor
    worth: KeptRows  # with weights `for_learning`
    offsets: dict[str, str]  # "offset" and "exposure", where given: columns of `table`

    def fit(self, model: Any, rows: Integers, weights: Floats) -> Any:
        """A part of the rows cannot show what its weights are, so the model is told."""
        whole = self.worth
        part = KeptRows(
            rows=len(rows),
            weights=None if whole.weights is None else weights,
            weighting=whole.weighting,
            groups=None if whole.groups is None else whole.groups[rows],
            people=whole.people,
            discount=whole.discount,
            given_total=whole.given_total,
        )
        labels = pd.Series(self.labels[rows], dtype=self.labels.dtype, name=self.target)
        return clone(model).fit(self.table.take(rows), labels, **weight_options(model, part), **self.offsets)

    def fit_fold(self, model: Any, rows: Integers, weights: Floats) -> Any:
        with unmeasured(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*usually a leak")  # The fit to all rows tells it.
            return self.fit(model, rows, weights)

    def exposure(self) -> Floats:
        """What multiplies each row's mean, under a log link."""
        given = {
            role: as_numbers(self.table.column(self.table.positions[name]))
            for role, name in self.offsets.items()
        }
        return np.asarray(given.get("exposure", 1) * np.exp(given.get("offset", np.zeros(self.table.rows))))

    @property
    def weights(self) -> Floats:
        return np.ones(self.table.rows) if self.worth.weights is None else self.worth.weights[:]


def cross_validate(models: Mapping[str, Any], cases: Cases, folds: int) -> pd.DataFrame:
    """Score classifiers, or regressors of one family, beside the timid model. The best comes first.

    After the first, a model may be a frame of predictions: one column of means, or one for each class.
    """
    if is_classifier(next(iter(models.values()))):
        records = _classifier_scores(models, cases, _dealt(cases, folds, cases.labels))
    else:
        records = _regressor_scores(models, cases, _dealt(cases, folds, None))
    scores = pd.DataFrame(records)
    return scores.sort_values(scores.columns[1], kind="stable", ignore_index=True)


def _dealt(cases: Cases, folds: int, classes: NDArray[Any] | None) -> Deal:
    """Fractional frequencies make no cases, so then every row stays in one fold."""
    weights, groups = cases.weights, cases.worth.fold_groups
    if groups is None and (weights % 1).any():
        groups = np.arange(len(weights))
    require_cases("folds", folds, weights, groups)
    return deal(weights, folds, 0, classes, groups)


def _classifier_scores(models: Mapping[str, Any], cases: Cases, dealt: Deal) -> list[dict[str, Any]]:
    """A model that refuses the data is left out, with a note."""
    sample = Sample(
        cases.table.take(dealt.row),
        cases.labels[dealt.row],
        dealt.frequency,
        lambda model, parts, weights: cases.fit_fold(model, dealt.row[parts], weights),
    )
    splits, records, refusals = dealt.splits(), [], []
    counts = np.bincount(sample.codes, sample.weights)
    event = sample.classes[int(counts[1] <= counts[0])] if len(counts) == 2 else None  # the rarer
    for name, model in models.items():
        own = model.take(dealt.row) if isinstance(model, pd.DataFrame) else model
        try:
            records.append(
                {"model": name, **class_scores(own, sample, _announced(splits, name, models), event=event)}
            )
        except InputError as refusal:
            refusals.append((name, refusal))
    if not records:
        raise refusals[0][1]
    for name, why in refusals:
        listener().note(f"warning: The model {name} was left out. {why}")
    return [*records, {"model": TIMID, **class_scores(None, sample, splits, event=event)}]


def _regressor_scores(models: Mapping[str, Any], cases: Cases, dealt: Deal) -> list[dict[str, Any]]:
    """The timid model has an intercept, and the offset and exposure."""
    splits, target, weights = dealt.splits(), cases.labels[dealt.row], dealt.frequency
    first = next(iter(models.values()))
    family = family_named(first.family, first.power)
    exposure = cases.exposure()[dealt.row] if family.takes_exposure else np.ones(len(target))
    if family.takes_exposure and not all(target[train].any() for train, _ in splits):
        raise InputError(
            f"Every value of {cases.target!r} above zero is in one fold, so the others have nothing to "
            "learn from. Give more rows."
        )
    models = {**models, TIMID: clone(first).set_params(force=(), forbid=cases.table.names, bands=False)}
    records = []
    for name, model in models.items():
        scores = []
        for train, test in _announced(splits, name, models):
            if isinstance(model, pd.DataFrame):
                predicted = model.to_numpy()[dealt.row[test], 0]
            else:
                predicted = cases.fit_fold(model, dealt.row[train], weights[train]).predict(
                    cases.table.take(dealt.row[test])
                )
            outcome, given = (target[test], predicted), {"sample_weight": weights[test]}
            own = {
                "deviance": mean_tweedie_deviance(*outcome, power=family.power, **given),
                "absolute_error": mean_absolute_error(*outcome, **given),
            }
            scores.append(own | ordering_scores(*outcome, exposure=exposure[test], **given))
        records.append({"model": name, **averaged(scores, [weights[test].sum() for _, test in splits])})
    return records


def _announced(splits: Sequence[Split], name: str, models: Mapping[str, Any]) -> Iterator[Split]:
    stage = f"Cross-validating {name} ({[*models].index(name) + 1} of {len(models)})"
    for done, split in enumerate(splits):
        listener().advance(stage, done, len(splits))
        yield split
