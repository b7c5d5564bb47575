"""Cross-validate the command's models on a file's rows."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import mean_absolute_error, mean_tweedie_deviance
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from interplay._arrays import Floats, Integers
from interplay._cli import models
from interplay._cli.examples import Examples, TypedTable
from interplay._cli.progress import unmeasured
from interplay._errors import InputError
from interplay._evaluation.resampling import standard_error
from interplay._io.columns import EXACT_INTEGERS
from interplay._progress import listener
from interplay.evaluation import compare

_TWEEDIE_POWERS = {"gaussian": 0, "poisson": 1, "gamma": 2}


def cross_validate(names: Sequence[str], examples: Examples, folds: int) -> pd.DataFrame:
    """The table of `compare`, best first. A model that refuses the data is left out, with a note."""
    if names[0] in models.REGRESSORS:
        return _regressor_scores(names[0], examples, folds)
    rows, weights, cv = _deal(examples, folds)
    tables, refusals = [], []
    for place, name in enumerate(names, 1):
        fetch = _fetcher(examples.table, f"Cross-validating {name} ({place} of {len(names)})", folds)
        model = Pipeline(
            [("rows", FunctionTransformer(fetch)), ("model", models.build(name, examples.options))]
        )
        try:
            with unmeasured():
                tables.append(
                    compare({name: model}, rows[:, None], examples.labels[rows], cv=cv, sample_weight=weights)
                )
        except InputError as refusal:
            refusals.append((name, refusal))
    if not tables:
        raise refusals[0][1]
    for name, why in refusals:
        listener().note(f"warning: The model {name} was left out. {why}")
    scores = pd.concat(tables).drop_duplicates("model", keep="last")
    return scores.sort_values("kl", kind="stable", ignore_index=True)


def _fetcher(table: TypedTable, stage: str, folds: int) -> Callable[[Integers], TypedTable]:
    """`compare` splits the numbers of the rows, and this turns them back into typed columns."""
    bar, calls = listener(), count()

    def fetch(numbers: Integers) -> TypedTable:
        done, is_scoring = divmod(next(calls), 2)  # A fold asks for the rows to learn from, then to score.
        if not is_scoring:
            bar.advance(stage, done, folds)
        return table.take(numbers[:, 0])

    return fetch


def _regressor_scores(family: str, examples: Examples, folds: int) -> pd.DataFrame:
    """The timid model has an intercept, and the offset and exposure."""
    rows, weights, cv = _deal(examples, folds)
    splits = cv if isinstance(cv, list) else list(KFold(cv, shuffle=True, random_state=0).split(rows))
    if len(splits) < 2:
        raise InputError("Every case fell into one fold. Give more rows.")
    weights, target = np.ones(len(rows)) if weights is None else weights, examples.labels[rows]
    rivals = {family: examples.options, "timid": {"forbid": examples.table.names}}
    scores: dict[str, list[dict[str, float]]] = {name: [] for name in rivals}
    for done, (train, test) in enumerate(splits):
        listener().advance(f"Cross-validating {family}", done, len(splits))
        if family == "poisson" and not target[train].any():
            raise InputError(
                f"Every count of {examples.target!r} above zero is in one fold, so the others have nothing "
                "to learn from. Give more rows."
            )
        learning, scoring = examples.table.take(rows[train]), examples.table.take(rows[test])
        for name, options in rivals.items():
            with unmeasured():
                model = models.build(family, options)
                model.fit(learning, target[train], weights[train], **examples.offsets)
            outcome, given = (target[test], model.predict(scoring)), {"sample_weight": weights[test]}
            deviance = mean_tweedie_deviance(*outcome, power=_TWEEDIE_POWERS[family], **given)
            scores[name].append(
                {"deviance": deviance, "absolute_error": mean_absolute_error(*outcome, **given)}
            )
    sizes = [weights[test].sum() for _, test in splits]
    records = [{"model": name, **_averaged(pd.DataFrame(own), sizes)} for name, own in scores.items()]
    return pd.DataFrame(records).sort_values("deviance", kind="stable", ignore_index=True)


def _averaged(by_fold: pd.DataFrame, sizes: Sequence[float]) -> dict[str, float]:
    record = {}
    for score in by_fold.columns:
        record[score] = float(np.average(by_fold[score], weights=sizes))
        record[f"{score}_se"] = standard_error(by_fold[score] - record[score], sizes)
    return record


def _deal(examples: Examples, folds: int) -> tuple[Integers, Floats | None, Any]:
    """A row that stands for many cases is shared among the folds, as those cases would be."""
    counts = examples.frequencies
    is_shared = counts is not None and not (counts % 1).any() and 1 < counts.max() < EXACT_INTEGERS
    cases = int(counts.sum()) if counts is not None and is_shared else examples.table.rows
    if folds > cases:
        raise InputError(f"--folds cannot be {folds:,} for {cases:,} rows. Give fewer folds than rows.")
    if counts is None or not is_shared:
        return np.arange(cases), counts, folds
    shares = np.random.default_rng(0).multinomial(counts.astype(np.int64), np.full(folds, 1 / folds))
    rows, fold_of = np.nonzero(shares)
    splits = [
        (np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)) for fold in np.unique(fold_of)
    ]
    return rows, shares[rows, fold_of].astype(np.float64), splits
