"""Training rows in a form that depends on neither their order nor how repeats are written."""

from collections.abc import Sequence

import numpy as np

from interplay._arrays import Codes, Floats
from interplay._models.features import Training


def distinct_rows(training: Training, columns: Sequence[int]) -> tuple[Codes, Floats]:
    """The sorted rows, as an array (the columns and then the label, rows), and each one's frequency."""
    rows = np.vstack([training.codes[list(columns)], training.labels])
    order = np.lexsort(rows)
    rows = rows[:, order]
    starts = np.flatnonzero(np.append(True, (rows[:, 1:] != rows[:, :-1]).any(axis=0)))
    weights = np.ones(len(order)) if training.weights is None else training.weights[order]
    return rows[:, starts], np.add.reduceat(weights, starts)
