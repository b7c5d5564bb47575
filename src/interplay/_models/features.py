"""A model's columns: their fitted coders, and the rows that it learns from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from interplay._arrays import Codes, Floats, Integers
from interplay._data.coders import UNSEEN, Coder, coder_from_dict, coder_to_dict, encode_later
from interplay._data.fitting import SetAside, fit_column
from interplay._data.rules import TableRules
from interplay._data.summary import Weights, summarize
from interplay._engine.counter import Counter
from interplay._errors import InputError
from interplay._io.columns import Column
from interplay._io.tables import RawTable


@dataclass(frozen=True)
class Features:
    """Every input column, in order. One that was set aside has no coder, and one level."""

    names: tuple[str, ...]
    coders: tuple[Coder | None, ...]

    @cached_property
    def levels(self) -> Integers:
        return np.array([coder.levels if coder else 1 for coder in self.coders], np.int64)

    @property
    def usable(self) -> Integers:
        return np.flatnonzero(self.levels > 1)

    def labels(self, column: int) -> list[str]:
        coder = self.coders[column]
        return coder.labels() if coder else ["any"]

    def position(self, name: object, option: str) -> int:
        """A column is given by its name, or by its position."""
        if str(name) in self.names:
            return self.names.index(str(name))
        if isinstance(name, int | np.integer) and 0 <= name < len(self.names):
            return int(name)
        shown = ", ".join(map(repr, self.names[:8])) + (", ..." if len(self.names) > 8 else "")
        raise InputError(f"There is no column {name!r}, given for {option}. Choose among {shown}.")

    def encode(self, table: RawTable, positions: Sequence[int]) -> Codes:
        """Codes (columns, rows) of new rows, which are `UNSEEN` where the fit never met the value."""
        codes = np.full((len(self.names), table.rows), UNSEEN, np.uint16)
        for column, (coder, position) in enumerate(zip(self.coders, positions, strict=True)):
            codes[column] = encode_later(coder, table, position) if coder else 0
        return codes

    def to_state(self) -> dict[str, Any]:
        return {
            "names": list(self.names),
            "coders": [coder and coder_to_dict(coder) for coder in self.coders],
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        return cls(
            tuple(state["names"]), tuple(coder and coder_from_dict(coder) for coder in state["coders"])
        )


@dataclass(frozen=True)
class Training:
    """The rows with a weight above zero, encoded."""

    features: Features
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
    features = Features(tuple(column.name for column in columns), tuple(coders))
    return Training(features, columns, codes, labels, class_count, weights)
