"""A table's encoded columns beside the outcomes of a model, row for row."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from interplay._arrays import Codes, Flags, Floats
from interplay._data.fine import grouped
from interplay._data.prepare import prepare
from interplay._data.response import Response
from interplay._data.table import ALL_ROWS, Notice, Table
from interplay._errors import InputError
from interplay._scan.tabulator import FINER


class Outcomes(NamedTuple):
    """The arrays are (rows, outputs). Only the multinomial family has several outputs."""

    family: str
    actual: Floats
    predicted: Floats
    classes: Sequence[str] = ()  # of the outputs


class Study(NamedTuple):
    table: Table
    response: Response
    threads: int
    codes: Codes  # (columns, rows)
    outcomes: Outcomes
    weights: Floats  # frequencies, or sampling weights that average one

    @property
    def target(self) -> str:
        return self.response.name

    @property
    def weighted(self) -> bool:
        return self.response.weighting == "weight"

    @property
    def notices(self) -> list[Notice]:
        return [*self.table.notices, *self.response.notices]

    def fine(self, column: int) -> Codes:
        if not self.table.binned[column] or (fine := self.table.fine(column)) is None:
            return np.asarray(self.codes[column])
        groups = np.unique(fine.parents * FINER + grouped(fine, FINER), return_inverse=True)[1]
        return np.asarray(groups[fine.codes[ALL_ROWS]], np.uint16)

    def values(self, column: int) -> Floats:
        """Of a binned column, and zero where a cell is no number."""
        fine = self.table.fine(column)
        assert fine is not None
        values = np.pad(fine.values, (0, len(fine.parents) - len(fine.values)))
        return np.asarray(values[fine.codes[ALL_ROWS]])

    def complete(self, columns: Sequence[int]) -> Flags | slice:
        """The rows that count for a term."""
        table = self.table
        present = [self.codes[at] != table.schema.levels[at] - 1 for at in columns if table.dropped[at]]
        return np.logical_and.reduce(present) if present else ALL_ROWS


def read_study(data: Any, target: Any, prediction: Any, family: Any, threads: int, **encoding: Any) -> Study:
    """`encoding` holds options of `analyze`."""
    if isinstance(encoding.get("bins"), str) and encoding["bins"] == "mdl":
        raise InputError(
            "bins is 'mdl', which spends the target before the test. Give a number, or cut points."
        )
    if prediction is None:
        raise InputError("prediction is None. Give a column's name, or a value for each row.")
    if isinstance(family, str) and family == "tweedie":
        raise InputError("family is 'tweedie'. Give binomial, multinomial, gaussian, poisson or gamma.")
    table, response, _ = prepare(
        data, target, prediction=prediction, family=family, cut=False, threads=threads, **encoding
    )
    assert response.prediction is not None
    weights = np.ones(table.rows) if response.weights is None else response.weights[ALL_ROWS]
    labels = [response.labels[response.event]] if response.family.name == "binomial" else response.labels
    outcomes = Outcomes(response.family.name, response.actual(), response.prediction[ALL_ROWS], labels)
    scale = weights.mean() if response.weighting == "weight" else 1
    return Study(table, response, threads, table.codes(), outcomes, weights / scale)
