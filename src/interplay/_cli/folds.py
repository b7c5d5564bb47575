"""Cross-validate the command's models on a file's rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from interplay._arrays import Floats, Integers
from interplay._cli.examples import Examples
from interplay._cli.models import MODELS
from interplay._errors import InputError
from interplay._io.columns import EXACT_INTEGERS
from interplay._progress import listener
from interplay.evaluation import compare


def cross_validate(names: Sequence[str], examples: Examples, folds: int) -> pd.DataFrame:
    """The table of `compare`, best first. A model that refuses the data is left out, with a note."""
    rows, weights, cv = _deal(examples, folds)
    # `compare` splits the numbers of the rows, and a first step turns them back into typed columns.
    fetch = FunctionTransformer(lambda numbers: examples.table.take(numbers[:, 0]))
    tables, refusals = [], []
    for name in names:
        listener().advance(f"Cross-validating {name}", 0, 0)
        model = Pipeline([("rows", fetch), ("model", MODELS[name].build(**examples.options))])
        try:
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
