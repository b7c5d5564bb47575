"""A fitted model as plain look-up tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from interplay._arrays import Codes, Floats, Integers
from interplay._data.coders import NumericCoder
from interplay._data.naming import interval_names, spell_value, unused_name
from interplay._data.table import Schema


class Offset(NamedTuple):
    """The columns that held them at fit time, which later rows then need too. Arrays are not remembered."""

    offset: str | None = None
    exposure: str | None = None


@dataclass(frozen=True)
class Term:
    """A row that has an unseen level in one of the columns, or an unseen combination of levels, gets zero."""

    columns: tuple[int, ...]
    groups: tuple[Integers, ...]  # for each column, the place of each of its levels on the table's axis
    values: Floats  # (*groups, outputs), on the link's scale
    errors: Floats  # the same shape
    rows: Floats  # (*groups)

    @property
    def importance(self) -> float:
        """The mean absolute value over the training rows and the outputs."""
        return float(np.average(np.abs(self.values).mean(axis=-1), weights=self.rows))

    @property
    def standard_errors(self) -> Floats:
        """NaN in the cells that the fit left at zero."""
        return np.where((self.rows[..., None] > 0) | (self.errors > 0), self.errors, np.nan)

    def scores(self, codes: Codes) -> Floats:
        own = [codes[column] for column in self.columns]
        seen = np.all([levels < len(groups) for levels, groups in zip(own, self.groups, strict=True)], axis=0)
        cells = tuple(
            groups.take(levels, mode="clip") for levels, groups in zip(own, self.groups, strict=True)
        )
        return np.where(seen[:, None], self.values[cells], 0.0)

    def renumbered(self, numbers: Sequence[int]) -> "Term":
        """The same table under other numbers for the columns, with its axes in their order."""
        axes = np.argsort([numbers[column] for column in self.columns]).tolist()
        return Term(
            tuple(numbers[self.columns[axis]] for axis in axes),
            tuple(self.groups[axis] for axis in axes),
            self.values.transpose(*axes, -1),
            self.errors.transpose(*axes, -1),
            self.rows.transpose(axes),
        )

    def name(self, schema: Schema) -> str:
        return " \N{MULTIPLICATION SIGN} ".join(schema.names[column] for column in self.columns)

    def labels(self, schema: Schema) -> list[list[str]]:
        """The names of the groups along each axis."""
        return [_group_labels(schema, *axis) for axis in zip(self.columns, self.groups, strict=True)]

    def to_state(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name).tolist() for name in ("values", "errors", "rows")}
        return {
            "columns": list(self.columns),
            "groups": [groups.tolist() for groups in self.groups],
            **arrays,
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        arrays = (np.array(state[name], np.float64) for name in ("values", "errors", "rows"))
        return cls(
            tuple(state["columns"]), tuple(np.array(one, np.int64) for one in state["groups"]), *arrays
        )


def _group_labels(schema: Schema, column: int, groups: Integers) -> list[str]:
    coder, levels = schema.coders[column], schema.labels(column)
    members = [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]
    labels = [
        levels[one[0]] if len(one) == 1 else unused_name(f"{len(one)} rarer levels", levels)
        for one in members
    ]
    if isinstance(coder, NumericCoder) and len(members) < len(groups) and len(coder.bins) > 2:
        cuts = np.array(coder.cuts)[np.flatnonzero(np.diff(groups[: len(coder.bins)]))]
        for group, name in enumerate(interval_names([spell_value(cut, coder.notation) for cut in cuts])):
            labels[group] = name if len(members[group]) > 1 else labels[group]
    return labels
