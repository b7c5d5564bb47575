"""Function decomposition on codes: finding a hierarchy of concepts, and passing rows up through it."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np

from interplay._arrays import Floats, Integers
from interplay._models.reduction import Cells, Reduction, context_counts

MOST_CELLS = 4096  # in one concept's table
MOST_VALUES = 64  # of one concept
_NEIGHBOUR = 0.01  # a combination's weight as evidence for another, for each input in which they differ


class Rows(NamedTuple):
    codes: Integers  # (columns, rows)
    labels: Integers
    weights: Floats
    levels: dict[int, int]  # of each column, in the order that breaks ties
    class_count: int


@dataclass(frozen=True)
class Concept:
    """A function of columns and other concepts, known from the combinations of them that occurred."""

    inputs: "tuple[int | Concept, ...]"
    shape: tuple[int, ...]  # each input's values, then its own
    cells: Integers  # the occupied places in a table of that shape
    rows: Floats  # the rows in each
    m: float  # the rows' worth by which a combination that occurred is drawn towards its neighbours

    @cached_property
    def table(self) -> Floats:
        """P(own value | combination). One that never occurred takes after those that share its inputs."""
        near = counts = np.bincount(self.cells, self.rows, math.prod(self.shape)).reshape(self.shape)
        for axis in range(len(self.inputs)):
            near = (1 - _NEIGHBOUR) * near + _NEIGHBOUR * near.sum(axis=axis, keepdims=True)
        totals = counts.sum(axis=-1, keepdims=True)
        pull = np.where(totals > 0, self.m, 1.0)
        table: Floats = (counts + pull * near / near.sum(axis=-1, keepdims=True)) / (totals + pull)
        return table.reshape(-1, self.shape[-1])

    def probabilities(self, codes: Integers) -> Floats:
        """An array (rows, own values). Doubt about an input carries over, and so does an unseen level."""
        counts = np.bincount(self.cells, self.rows, math.prod(self.shape)).reshape(self.shape)
        joint = np.ones((codes.shape[1], 1))
        for axis, (source, levels) in enumerate(zip(self.inputs, self.shape[:-1], strict=True)):
            if isinstance(source, Concept):
                own = source.probabilities(codes)
            else:
                own = (codes[source, :, None] == np.arange(levels)).astype(np.float64)
                own[codes[source] >= levels] = np.moveaxis(counts, axis, 0).reshape(levels, -1).sum(axis=1)
                own /= own.sum(axis=1, keepdims=True)
            joint = (joint[:, :, None] * own[:, None, :]).reshape(len(joint), joint.shape[1] * levels)
        return joint @ self.table

    def named(self, names: Sequence[str]) -> tuple[Any, ...]:
        return tuple(own.named(names) if isinstance(own, Concept) else names[own] for own in self.inputs)

    def to_state(self) -> dict[str, Any]:
        return {
            "inputs": [own.to_state() if isinstance(own, Concept) else own for own in self.inputs],
            "values": self.shape[-1],
            "cells": self.cells.tolist(),
            "rows": self.rows.tolist(),
            "m": self.m,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], levels: Sequence[int]) -> Self:
        inputs = tuple(
            own if isinstance(own, int) else cls.from_state(own, levels) for own in state["inputs"]
        )
        shape = (*(levels[own] if isinstance(own, int) else own.shape[-1] for own in inputs), state["values"])
        cells, rows = np.array(state["cells"], np.int64), np.array(state["rows"], np.float64)
        np.unravel_index(cells, shape)  # Refuses a cell outside the table.
        return cls(inputs, shape, cells, rows, float(state["m"]))


class _Item(NamedTuple):
    """A column or a concept that no concept has taken yet."""

    source: int | Concept
    codes: Integers
    levels: int


def decompose(rows: Rows, reduce: Callable[[Cells], Reduction], sizes: Sequence[int], most: int) -> Concept:
    """Replace the best bound set, of one of the `sizes`, by its concept until two items give the class."""
    items = [_Item(column, rows.codes[column], levels) for column, levels in rows.levels.items()]
    items = _most_informative([item for item in items if item.levels > 1], rows, most)
    while len(items) > 2 or (len(items) == 2 and _cell_count(items) > MOST_CELLS):
        best = max(_candidates(items, rows, reduce, sizes), key=lambda found: found[0], default=None)
        if best is None:
            items = _most_informative(items, rows, len(items) - 1)
            continue
        _, places, groups = best
        bound = [items[place] for place in places]
        codes = groups[_joint(bound, rows)]
        items = [item for place, item in enumerate(items) if place not in places]
        if values := int(codes.max()):  # A concept of one value says that its inputs are not needed.
            concept = _concept(bound, codes, values + 1, rows, m=0.0)
            items.insert(places[0], _Item(concept, codes, values + 1))
    return _concept(items, rows.labels, rows.class_count, rows, m=1.0)


def _candidates(
    items: list[_Item], rows: Rows, reduce: Callable[[Cells], Reduction], sizes: Sequence[int]
) -> Iterator[tuple[tuple[float, int], tuple[int, ...], Integers]]:
    """Each bound set's merit, places and groups. Of equal scores, the one that merges more values wins."""
    for size in (size for size in sizes if size < len(items)):
        for places in combinations(range(len(items)), size):
            bound = [items[place] for place in places]
            if _cell_count(bound) > (MOST_CELLS if size == 2 else MOST_CELLS // 8):
                continue
            context = [item.codes for place, item in enumerate(items) if place not in places]
            cells = context_counts(_joint(bound, rows), context, rows.labels, rows.weights)
            groups, score = reduce(cells)
            seen = np.flatnonzero(np.bincount(cells.values))
            used, groups[seen] = np.unique(groups[seen], return_inverse=True)
            if len(used) <= MOST_VALUES:
                yield (round(score, 9), len(seen)), places, groups


def _most_informative(items: list[_Item], rows: Rows, most: int) -> list[_Item]:
    """Pick greedily, by what an item tells in pairs with those picked. The order is kept."""
    if len(items) <= most:
        return items
    merit = np.array([_fit_of([item], rows) for item in items])
    picked = [int(merit.argmax())]
    while len(picked) < most:
        merit += [_fit_of([item, items[picked[-1]]], rows) for item in items]
        merit[picked] = -np.inf
        picked.append(int(merit.argmax()))
    return [items[place] for place in sorted(picked)]


def _fit_of(items: list[_Item], rows: Rows) -> float:
    """The log-likelihood of the class given the items, less one for each parameter (Akaike)."""
    counts = context_counts(_joint(items, rows), (), rows.labels, rows.weights).counts
    shares = np.where(counts > 0, counts / counts.sum(axis=1, keepdims=True), 1.0)
    return round(float((counts * np.log(shares)).sum()) - len(counts) * (rows.class_count - 1), 6)


def _cell_count(items: list[_Item]) -> int:
    return math.prod(item.levels for item in items)


def _joint(items: list[_Item], rows: Rows) -> Integers:
    joint = np.zeros(len(rows.labels), np.int64)
    for item in items:
        joint = joint * item.levels + item.codes
    return joint


def _concept(items: list[_Item], output: Integers, values: int, rows: Rows, m: float) -> Concept:
    cells, places = np.unique(_joint(items, rows) * values + output, return_inverse=True)
    shape = (*(item.levels for item in items), values)
    counts = np.bincount(places, rows.weights).astype(np.float64)
    return Concept(tuple(item.source for item in items), shape, cells, counts, m)
