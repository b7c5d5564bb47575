"""A model's columns: their fitted coders, and the rows that it learns from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from interplay._arrays import Codes, Floats
from interplay._data.coders import Coder
from interplay._data.fitting import SetAside, fit_column
from interplay._data.rules import TableRules
from interplay._data.summary import Weights, summarize
from interplay._data.table import Schema
from interplay._engine.counter import Counter
from interplay._io.columns import Column


@dataclass(frozen=True)
class Training:
    """The rows with a weight above zero, encoded."""

    features: Schema
    columns: Sequence[Column]  # as they were read, for a learner that codes them in a second way
    codes: Codes  # (columns, rows), uint16
    labels: Codes  # (rows,), uint16: places in `classes_`
    class_count: int
    weights: Floats | None  # frequencies

    def counter(self, threads: int = 1) -> Counter:
        return Counter(
            [(self.codes, self.labels, self.weights)], self.features.levels, self.class_count, threads
        )


def fit_features(
    columns: Sequence[Column], rules: TableRules, labels: Codes, class_count: int, weights: Floats | None
) -> Training:
    frequencies = None if weights is None else Weights(weights, sampling=False)
    codes = np.zeros((len(columns), len(labels)), np.uint16)
    coders: list[Coder | None] = []
    for position, column in enumerate(columns):
        own = rules.of(position)
        summary = summarize(column, frequencies, labels if own.bins == "mdl" else None, class_count)
        fitted = fit_column(column.name, summary, own)
        coders.append(None if isinstance(fitted, SetAside) else fitted.coder)
        if not isinstance(fitted, SetAside):
            codes[position] = fitted.coder.encode(column)
    features = Schema.of(tuple(column.name for column in columns), tuple(coders))
    return Training(features, columns, codes, labels, class_count, weights)
