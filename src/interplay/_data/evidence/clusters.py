"""Rows of one person: find a column that names them, and measure how much less such rows say."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from interplay._arrays import Floats, Integers
from interplay._data.evidence.cells import Cells
from interplay._data.response import Response
from interplay._data.table import ByRows, Notice, Table, spans_of
from interplay._io.columns import Labels

_LEAST_PEOPLE = 30  # with several rows each
_LEAST_SHARE, _LARGEST_SHARE = 0.5, 0.2  # of the rows: for all those people, and for any one of them
# Of the people whose rows would differ in the target by chance: at least so many, and at most this share do.
_LEAST_EXPECTED, _MOST_DIFFERING = 8, 0.1
_MOST_NUMBERS_TRIED = 200  # columns; a table with more holds measurements
_FOLLOWS = 0.5  # the likeness from which a column follows the people
_QUARTILES = 4


class People(NamedTuple):
    response: Response
    labels: list[str] | None  # the columns to set aside; None if no other column follows the people


def find_people(cells: Cells) -> People | None:
    """Cluster by a column of many values whose rows agree in the target, for no reason of order."""
    suspects = (name for name in candidates(cells) if _keeps_the_target(cells.sample, cells.sampled(name)))
    found = []
    for name in suspects:
        people = cells.column(name)
        is_kept = repeat_in_most_rows(cells, people) and _keeps_the_target(cells, people)
        if is_kept and not cells.labels_the_counts(name, people):
            people = in_order(cells, name)
            if isinstance(cells.typed(name), Labels) or not _is_a_trend(cells, people):
                found.append((not cells.is_label(name), people.max(), name, people))
    if not found:
        return None
    *_, name, people = min(found, key=lambda one: one[:3])
    response = clustered(cells.response, name, people, f"the rows of each agree in {cells.response.name!r}")
    # A label stays if it may be a predictor like any other: the user typed it, or no other column follows it.
    labels = [one for is_value, _, one, _ in found if not is_value]
    if not is_followed(cells, response, labels):
        return People(response, None)
    return People(response, [one for one in labels if cells.raw.positions[one] not in cells.rules.named])


def clustered(response: Response, name: str, people: Integers, why: str) -> Response:
    # A row without a name is a person by itself.
    clusters = np.where(people < 0, people.max() + np.cumsum(people < 0), people)
    count = int(clusters.max()) + 1
    message = (
        f"{name!r} seems to name {count:,} people or things, since {why}. So they were clustered by it: they "
        "count as less evidence, and share a fold. If they are separate observations, give a column that "
        "numbers the rows as cluster_by."
    )
    notices = [*response.notices, Notice("rows", (name,), message)]
    return replace(response, clusters=clusters, cluster_count=count, people=name, notices=notices)


def is_followed(cells: Cells, response: Response, labels: Sequence[str]) -> bool:
    """Whether the rows of a cluster are alike in any column but the `labels`."""
    others = np.array([at for at, one in enumerate(cells.table.schema.names) if one not in labels], np.int64)
    return bool(Likeness(cells.table, response, roughly=True).of_columns(others).max(initial=0) >= _FOLLOWS)


def candidates(cells: Cells) -> list[str]:
    schema, binned = cells.table.schema, cells.table.binned
    fine = cells.fine_names[int(binned.sum()) if binned.sum() > _MOST_NUMBERS_TRIED else 0 :]
    many = [schema.names[at] for at in np.flatnonzero((schema.levels >= _LEAST_PEOPLE) & ~binned).tolist()]
    return list(dict.fromkeys(fine + many))


def repeat(cells: Cells, people: Integers) -> bool:
    """Whether many have several rows, and none has a large share of them."""
    sizes = np.bincount(people + 1, cells.counts)[1:]
    return bool((sizes >= 2).sum() >= _LEAST_PEOPLE and sizes.max() <= _LARGEST_SHARE * sizes.sum())


def repeat_in_most_rows(cells: Cells, people: Integers) -> bool:
    sizes = np.bincount(people + 1, cells.counts)[1:]
    return repeat(cells, people) and sizes[sizes > 1].sum() >= _LEAST_SHARE * sizes.sum()


def _keeps_the_target(cells: Cells, people: Integers) -> bool:
    if not repeat(cells, people):
        return False
    sizes = np.bincount(people + 1, cells.counts)
    sizes[0] = 0
    rows = sizes[people + 1] >= 2
    counts = _crossed(people[rows] + 1, cells.target[rows], cells.counts[rows])
    counts, sizes = counts[sizes[: counts.shape[0]] >= 2], sizes[sizes >= 2]
    # For each person, the chance that two of their rows differ.
    differing = (sizes**2 - (counts**2).sum(axis=1)) / (sizes * (sizes - 1))
    shares = (1 / sizes) @ counts / len(sizes)
    expected = len(sizes) * (1 - shares @ shares)
    return bool(expected >= _LEAST_EXPECTED and differing.sum() <= _MOST_DIFFERING * expected)


def _crossed(people: Integers, targets: Integers, counts: Floats) -> Any:
    """Their table, which is sparse if it would be larger than the rows."""
    shape = int(people.max()) + 1, int(targets.max()) + 1
    if shape[0] * shape[1] > len(people):
        return csr_array((counts, (people, targets)))
    return np.bincount(people * shape[1] + targets, counts, shape[0] * shape[1]).reshape(shape)


def in_order(cells: Cells, name: str) -> Integers:
    """Number the values by their order, so that the order of the rows decides nothing."""
    column = cells.typed(name)
    values = np.where(column.index < 0, np.nan, column.index) if isinstance(column, Labels) else column.values
    return np.asarray(pd.factorize(values, sort=True)[0])


def _is_a_trend(cells: Cells, people: Integers) -> bool:
    """Whether neighbouring numbers agree in the target too, as they do on either side of a threshold."""
    classes = (
        pd.Series(_classes(cells.response)[:]).groupby(people).min().drop(-1, errors="ignore").to_numpy()
    )
    shares = np.bincount(classes) / len(classes)
    return bool((classes[1:] != classes[:-1]).mean() <= (1 - shares @ shares) / 2)


def _classes(response: Response) -> ByRows:
    """The target's classes, or else its quartiles."""
    if response.classes is not None:
        return response.classes
    values = response.actual()[:, 0]
    return np.searchsorted(np.quantile(values, [0.25, 0.5, 0.75]), values)


class Likeness:
    """How alike the rows of a cluster are in each column: from 0, as any two rows are, to 1.

    With `roughly`, a number counts by its quartile: rows that are close can lie many fine bins apart.
    """

    def __init__(self, table: Table, response: Response, *, roughly: bool = False) -> None:
        self._table, self._response, self._roughly = table, response, roughly
        self._known = np.full(len(table.schema.names), np.nan)
        power = 2 if response.weighting == "weight" else 1
        self._alone = sum(float((weights**power).sum()) for _, weights in self._weights())
        self._pairs = self._pairs_alike(None, 1)[0]

    def of_columns(self, columns: Integers) -> Floats:
        for at in np.unique(columns[np.isnan(self._known[columns])]).tolist():
            codes, levels = self._table.stored[at], int(self._table.schema.levels[at])
            if self._roughly and self._table.binned[at] and levels > _QUARTILES:
                codes = codes[:].astype(np.int64) * _QUARTILES // levels
            self._known[at] = self._kappa(codes, levels)
        return self._known[columns]

    def design_effects(self, tuples: Integers) -> Floats:
        """By what factor clusters raise the variance of each tuple's highest interaction with the target.

        The factor is one if the target, or any of the columns, varies freely within the clusters.
        """
        return np.asarray(
            1 + self._pairs / self._alone * self._of_target * self.of_columns(tuples).prod(axis=1)
        )

    @cached_property
    def _of_target(self) -> float:
        return self._kappa(_classes(self._response), max(len(self._response.labels), _QUARTILES))

    def _kappa(self, codes: ByRows, levels: int) -> float:
        alike, shares = self._pairs_alike(codes, levels)
        by_chance = shares @ shares
        if self._pairs <= 1e-9 * self._alone or by_chance >= 1:
            return 0.0
        return float(np.clip((alike / self._pairs - by_chance) / (1 - by_chance), 0, 1))

    def _pairs_alike(self, codes: ByRows | None, levels: int) -> tuple[float, Floats]:
        """The weight of the pairs of rows that share a cluster and a level; and each level's share."""
        clusters, shape = self._response.clusters, (self._response.cluster_count, levels)
        assert clusters is not None
        totals = csr_array(shape)
        for span, weights in self._weights():
            own = np.zeros(len(weights), np.int64) if codes is None else codes[span]
            totals += csr_array((weights, (clusters[span], own)), shape)
        return float(totals.power(2).sum()) - self._alone, totals.sum(axis=0) / totals.sum()

    def _weights(self) -> Iterator[tuple[slice, Floats]]:
        weights = self._response.weights
        for span in spans_of(self._response.rows):
            yield span, np.ones(span.stop - span.start) if weights is None else weights[span]
