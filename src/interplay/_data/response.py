"""What is to be explained, and in which rows: the target with its family, weights, offset and clusters."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from interplay._arrays import Codes, Floats, Integers
from interplay._data.coders import Coder, NumericCoder
from interplay._data.roles import with_spans
from interplay._data.streamed_cells import Batches
from interplay._data.summary import Summary, Weights, summarize
from interplay._data.table import ALL_ROWS, ByRows, Notice, spans_of
from interplay._io.columns import Column
from interplay._io.tables import RawTable
from interplay._stats.families import Family

Weighting: TypeAlias = Literal["none", "frequency", "weight"]


@dataclass(frozen=True, kw_only=True, eq=False)
class KeptRows:
    """The rows that count: all that encoding needs of a response, and all there is without a target."""

    rows: int
    kept: ByRows | None = None  # a flag for each row of the input; None: all. All else is of these rows only.
    weights: ByRows | None = None  # above zero: frequencies as given, sampling weights of any scale
    weighting: Weighting = "none"
    classes: ByRows | None = None  # uint16 places in `labels`, all of which occur
    labels: Sequence[str] = ()
    groups: Integers | None = None  # for a learner: the rows of one share a fold
    people: str | None = None  # the column that was found to name the clusters
    discount: float = 1.0  # for a learner: the factor in `weights` that says what clustered rows are worth
    given_total: float | None = None  # for a learner: the sum of the weights as the user gave them

    @property
    def fold_groups(self) -> Integers | None:
        """None where a row's cases are dealt one by one. A sampling weight makes no cases."""
        return np.arange(self.rows) if self.groups is None and self.weighting == "weight" else self.groups

    @property
    def count(self) -> int | float:
        """The rows that these stand for: frequencies count, and sampling weights do not."""
        if self.weights is None or self.weighting == "weight":
            return self.rows
        count = float(sum(self.weights[span].sum() for span in spans_of(self.rows)))
        return int(count) if count.is_integer() else count

    def summary(self, column: Column, span: slice = ALL_ROWS, *, by_class: bool = False) -> Summary:
        weights = None if self.weights is None else Weights(self.weights[span], self.weighting == "weight")
        classes = self.classes[span] if by_class and self.classes is not None else None
        return summarize(column, weights, classes, len(self.labels))

    def summaries(self, cells: Batches, *, by_class: bool = False) -> Callable[[], Iterator[Summary]]:
        return lambda: (
            self.summary(own, span, by_class=by_class) for own, span in with_spans(cells.each()) if len(own)
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Response(KeptRows):
    """A family without classes has `values`. It has `classes` too only where the gain needs them."""

    name: str
    family: Family
    family_given: bool = False
    values: ByRows | None = None  # float64
    coder: Coder | None = None  # of the classes
    event: int = 1  # binomial: the place in `labels` of the class whose odds are modelled
    offset: ByRows | None = None  # (rows, outputs), with the logarithm of any exposure
    prediction: ByRows | None = None  # (rows, outputs): the means by the user's own model
    times: ByRows | None = None  # cox: until the event, which `values` flag, or else until censoring
    clusters: ByRows | None = None  # numbered from 0
    cluster_count: int = 0
    merged_into: ByRows | None = None  # where copies were merged: the place here of each row that counted
    counted: ByRows | None = None  # what `kept` was before that
    notices: Sequence[Notice] = ()
    held_out: "HeldOut | None" = None

    @property
    def outputs(self) -> int:
        return len(self.labels) if self.family.name == "multinomial" else 1

    def actual(self, span: slice = ALL_ROWS) -> Floats:
        """The target as its family takes it, (rows, outputs): for classes, an indicator of each."""
        if self.values is not None:
            return self.values[span][:, None]
        assert self.classes is not None
        modelled = [self.event] if self.outputs == 1 else np.arange(self.outputs)
        return np.asarray(self.classes[span][:, None] == modelled, np.float64)


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Rows on which findings are measured. Their columns are encoded when asked for, by a fitted coder."""

    response: Response
    raw: RawTable
    given: Mapping[str, Column]  # the covariates that are not among its columns
    is_later: bool  # or else a share of the table itself

    def codes(self, name: str, coder: Coder) -> Codes:
        column = self.given.get(name) or self.raw.column(self.raw.find(name, "holdout"), keep_spelling=True)
        if isinstance(coder, NumericCoder) and not self.is_later:  # The draw may have taken its only word.
            coder = replace(coder, any_word_is_gap=True)
        return coder.encode(column if self.response.kept is None else column.take(self.response.kept[:]))
