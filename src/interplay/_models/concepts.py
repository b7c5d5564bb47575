"""Function decomposition on codes: finding a hierarchy of concepts, and passing rows up through it."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from heapq import nlargest
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np

from interplay._arrays import Codes, Floats, Integers
from interplay._data.response import KeptRows
from interplay._data.table import Schema
from interplay._models.counting import classes_of, weights_of
from interplay._models.reduction import Cells, Reduction, context_counts

MOST_CELLS = 4096  # in one concept's table
MOST_VALUES = 64  # of one concept
_NEIGHBOUR = 0.01  # a combination's weight as evidence for another, for each input in which they differ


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

    def columns(self) -> Iterator[int]:
        for own in self.inputs:
            yield from own.columns() if isinstance(own, Concept) else [own]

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


class _Attribute(NamedTuple):
    """A column or a concept that no concept has taken yet."""

    source: int | Concept
    codes: Integers
    levels: int


class Method(NamedTuple):
    reduce: Callable[[Cells], Reduction]
    sizes: Sequence[int]  # of a bound set
    starts: int  # how many of the best first steps are followed to the end


class _Step(NamedTuple):
    """A bound set, and the value that each of its combinations gets."""

    merit: tuple[float, int]  # Of equal scores, the one that merges more values wins.
    places: tuple[int, ...]
    groups: Integers


def decompose(schema: Schema, codes: Integers, rows: KeptRows, method: Method, most: int) -> Concept:
    """Replace the best bound set by its concept until two give the class.

    The first step has the most contexts, so in a small sample few combinations meet in one, and a wrong set
    can look best. Its hierarchy then needs large tables: of several starts, the shortest to describe wins.
    """
    by_name = sorted(schema.usable.tolist(), key=schema.names.__getitem__)  # Their order breaks ties.
    attributes = [_Attribute(column, codes[column], int(schema.levels[column])) for column in by_name]
    attributes = _most_informative(attributes, rows, most)
    starts = [_taken(step, attributes, rows) for step in _best_steps(attributes, rows, method, method.starts)]
    roots = [_completed(start, rows, method) for start in starts or [attributes]]
    return min(roots, key=lambda root: round(_description_length(root), 6))


def _completed(attributes: list[_Attribute], rows: KeptRows, method: Method) -> Concept:
    while len(attributes) > 2 or (len(attributes) == 2 and _cell_count(attributes) > MOST_CELLS):
        if best := _best_steps(attributes, rows, method, 1):
            attributes = _taken(best[0], attributes, rows)
        else:
            attributes = _most_informative(attributes, rows, len(attributes) - 1)
    return _concept(attributes, classes_of(rows), len(rows.labels), rows, m=1.0)


def _taken(step: _Step, attributes: list[_Attribute], rows: KeptRows) -> list[_Attribute]:
    bound = [attributes[place] for place in step.places]
    output = step.groups[_joint(bound, rows)]
    left = [attribute for place, attribute in enumerate(attributes) if place not in step.places]
    if values := int(output.max()):  # A concept of one value says that its inputs are not needed.
        concept = _concept(bound, output, values + 1, rows, m=0.0)
        left.insert(step.places[0], _Attribute(concept, output, values + 1))
    return left


def _description_length(concept: Concept) -> float:
    """The nats that name a value for each combination that occurred, and the rows that depart from it."""
    combinations, places = np.unique(concept.cells // concept.shape[-1], return_inverse=True)
    departures = -concept.rows @ np.log(concept.rows / np.bincount(places, concept.rows)[places])
    below = sum(_description_length(own) for own in concept.inputs if isinstance(own, Concept))
    return float(len(combinations) * math.log(concept.shape[-1]) + departures + below)


def _best_steps(attributes: list[_Attribute], rows: KeptRows, method: Method, count: int) -> list[_Step]:
    return nlargest(count, _steps(attributes, rows, method), key=lambda step: step.merit)


def _steps(attributes: list[_Attribute], rows: KeptRows, method: Method) -> Iterator[_Step]:
    for size in (size for size in method.sizes if size < len(attributes)):
        for places in combinations(range(len(attributes)), size):
            bound = [attributes[place] for place in places]
            if _cell_count(bound) > (MOST_CELLS if size == 2 else MOST_CELLS // 8):
                continue
            context = [attribute.codes for place, attribute in enumerate(attributes) if place not in places]
            cells = context_counts(_joint(bound, rows), context, classes_of(rows), weights_of(rows))
            groups, score = method.reduce(cells)
            seen = np.flatnonzero(np.bincount(cells.values))
            used, groups[seen] = np.unique(groups[seen], return_inverse=True)
            if len(used) <= MOST_VALUES:
                yield _Step((round(score, 9), len(seen)), places, groups)


def _most_informative(attributes: list[_Attribute], rows: KeptRows, most: int) -> list[_Attribute]:
    """Pick greedily, by what an attribute tells in pairs with those picked. The order is kept."""
    if len(attributes) <= most:
        return attributes
    merit = np.array([_fit_of([attribute], rows) for attribute in attributes])
    picked = [int(merit.argmax())]
    while len(picked) < most:
        merit += [_fit_of([attribute, attributes[picked[-1]]], rows) for attribute in attributes]
        merit[picked] = -np.inf
        picked.append(int(merit.argmax()))
    return [attributes[place] for place in sorted(picked)]


def _fit_of(attributes: list[_Attribute], rows: KeptRows) -> float:
    """The log-likelihood of the class given the attributes, less one for each parameter (Akaike)."""
    counts = context_counts(_joint(attributes, rows), (), classes_of(rows), weights_of(rows)).counts
    shares = np.where(counts > 0, counts / counts.sum(axis=1, keepdims=True), 1.0)
    return round(float((counts * np.log(shares)).sum()) - len(counts) * (len(rows.labels) - 1), 6)


def _cell_count(attributes: list[_Attribute]) -> int:
    return math.prod(attribute.levels for attribute in attributes)


def _joint(attributes: list[_Attribute], rows: KeptRows) -> Integers:
    joint = np.zeros(rows.rows, np.int64)
    for attribute in attributes:
        joint = joint * attribute.levels + attribute.codes
    return joint


def _concept(
    attributes: list[_Attribute], output: Codes | Integers, values: int, rows: KeptRows, m: float
) -> Concept:
    cells, places = np.unique(_joint(attributes, rows) * values + output, return_inverse=True)
    shape = (*(attribute.levels for attribute in attributes), values)
    counts = np.bincount(places, weights_of(rows)).astype(np.float64)
    return Concept(tuple(attribute.source for attribute in attributes), shape, cells, counts, m)
