"""Attribute reduction (Zupan, 1997; thesis 5.2): merge the values that say the same about the class.

Two values are compared only within a context, a combination of other columns' levels that both occur in.
Memory grows with the square of the number of values that occur.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from interplay._arrays import Codes, Floats, Integers
from interplay._jit import inlined, kernel

_NOTHING = 1e-9  # rows of error: a smaller gain is rounding


class Reduction(NamedTuple):
    groups: Integers  # each value's group, from 0, numbered in order of first appearance
    score: float  # higher is better


class Cells(NamedTuple):
    """The occupied part of a table (values, contexts, classes), sorted by context and then value."""

    values: Integers
    contexts: Integers
    counts: Floats  # (cells, classes)
    value_count: int


def context_counts(
    joint: Codes | Integers,
    context: Iterable[Codes | Integers],
    labels: Codes | Integers,
    weights: Floats | None = None,
    *,
    class_count: int | None = None,
) -> Cells:
    """Count rows for either reduction. `context` holds a code array for each context column, if any."""
    value_count = int(joint.max()) + 1
    class_count = class_count or int(labels.max()) + 1
    key, span = np.zeros(len(joint), np.int64), 1
    for column in context:
        levels = int(column.max()) + 1
        if span * levels * value_count >= 2**62:
            key, span = np.unique(key, return_inverse=True)[1], len(key)
        key, span = key * levels + column, span * levels
    key = key * value_count + joint
    if span * value_count <= len(key):  # Few cells: no need to sort.
        keys = np.arange(span * value_count)
    else:
        keys, key = np.unique(key, return_inverse=True)
    counts = np.bincount(key * class_count + labels, weights, len(keys) * class_count)
    table = counts.reshape(-1, class_count).astype(np.float64)
    occupied = table.any(axis=1)
    return Cells(keys[occupied] % value_count, keys[occupied] // value_count, table[occupied], value_count)


def min_error_groups(counts: Floats | Cells, m: float = 3.0) -> Reduction:
    """Merge the best two groups for as long as the m-error falls. The score is the error removed, in rows.

    A cell of n rows has the error n (1 - max (n_c + m P(c)) / (n + m)). The values that never occur form
    one group of their own.
    """
    cells = _as_cells(counts)
    groups = np.full(cells.value_count, -1)
    if not len(cells.values):
        return Reduction(groups + 1, 0.0)
    seen, values, starts, table = _comparable(cells)
    pull = m * cells.counts.sum(axis=0) / cells.counts.sum()
    groups[seen], removed = _merge(values, starts, table, pull, len(seen))
    return Reduction(_renumbered(groups), removed)


def min_complexity_groups(counts: Floats | Cells) -> Reduction:
    """Colour the graph of values whose majority classes differ in some context. The score is -colours.

    The values that never occur conflict with nothing, and join the first colour given.
    """
    cells = _as_cells(counts)
    groups = np.zeros(cells.value_count, np.int64)
    seen, values, starts, table = _comparable(cells)
    groups[seen] = _colour(values, starts, table.argmax(axis=1), len(seen))
    return Reduction(_renumbered(groups), -float(groups.max() + 1))


def _as_cells(counts: Floats | Cells) -> Cells:
    if isinstance(counts, Cells):
        return counts
    table = np.asarray(counts, np.float64)
    contexts, values = np.nonzero(table.any(axis=2).T)
    return Cells(values, contexts, table[values, contexts], len(table))


def _comparable(cells: Cells) -> tuple[Integers, Integers, Integers, Floats]:
    """The values that occur; and for the contexts of several cells, places among those, starts, counts."""
    occurs = np.bincount(cells.values, minlength=cells.value_count) > 0
    sizes = np.diff(np.flatnonzero(np.diff(cells.contexts, prepend=-1, append=-2)))
    shared = np.repeat(sizes > 1, sizes)
    starts = np.concatenate([[0], sizes[sizes > 1].cumsum()])
    return np.flatnonzero(occurs), (occurs.cumsum() - 1)[cells.values[shared]], starts, cells.counts[shared]


def _renumbered(groups: Integers) -> Integers:
    _, first, places = np.unique(groups, return_index=True, return_inverse=True)
    return first.argsort().argsort()[places]


@inlined
def _error(table: Floats, first: int, second: int, share: float, pull: Floats) -> float:
    """The m-error of one cell with `share`, 0 or 1, of another."""
    rows = most = m = 0.0
    for label in range(len(pull)):
        count = table[first, label] + share * table[second, label]
        rows, m, most = rows + count, m + pull[label], max(most, count + pull[label])
    return rows * (1 - most / (rows + m))


@kernel
def _merge(
    values: Integers, starts: Integers, table: Floats, pull: Floats, count: int
) -> tuple[Integers, float]:
    """Overwrites `values` and `table`. A cell that was merged into another gets the value -1."""
    gains, errors = np.zeros((count, count)), np.zeros(len(values))
    for context in range(len(starts) - 1):
        for cell in range(starts[context], starts[context + 1]):
            errors[cell] = _error(table, cell, cell, 0.0, pull)
            for other in range(starts[context], cell):
                gain = errors[cell] + errors[other] - _error(table, cell, other, 1.0, pull)
                gains[values[cell], values[other]] += gain
                gains[values[other], values[cell]] += gain
    # An upper bound on each row's best gain spares most searches of a row.
    bounds, groups, removed = np.full(count, np.inf), np.arange(count), 0.0
    while True:
        kept = 0
        for value in range(count):
            if bounds[value] > bounds[kept]:
                kept = value
        if bounds[kept] <= _NOTHING:
            return groups, removed
        gone, best = kept, 0.0
        for value in range(count):
            if gains[kept, value] > best and groups[value] == value:
                gone, best = value, gains[kept, value]
        if best < bounds[kept]:
            bounds[kept] = best
            continue
        removed += best
        for value in range(count):
            gains[kept, value] = 0.0
            if groups[value] == gone:
                groups[value] = kept
        for context in range(len(starts) - 1):
            own = -1
            for cell in range(starts[context], starts[context + 1]):
                if values[cell] != kept and values[cell] != gone:
                    continue
                if own < 0:
                    own, values[cell] = cell, kept
                else:
                    values[cell] = -1
                    for label in range(len(pull)):
                        table[own, label] += table[cell, label]
            if own >= 0:
                errors[own] = _error(table, own, own, 0.0, pull)
                for cell in range(starts[context], starts[context + 1]):
                    if cell != own and values[cell] >= 0:
                        merged = _error(table, own, cell, 1.0, pull)
                        gains[kept, values[cell]] += errors[own] + errors[cell] - merged
        bounds[kept], bounds[gone] = np.inf, 0.0
        for value in range(count):
            if groups[value] == value:
                gains[value, kept] = gains[kept, value]
                bounds[value] = max(bounds[value], gains[kept, value])


@kernel
def _colour(values: Integers, starts: Integers, majority: Integers, count: int) -> Integers:
    """By descending degree, each value takes the permitted colour with which most of its cells agree."""
    agreement = np.zeros((count, count), np.int64)  # -1 marks a conflict
    degrees = np.zeros(count, np.int64)
    for context in range(len(starts) - 1):
        for cell in range(starts[context], starts[context + 1]):
            for other in range(starts[context], starts[context + 1]):
                first, second = values[cell], values[other]
                if agreement[first, second] < 0:
                    continue
                if majority[cell] == majority[other]:
                    agreement[first, second] += 1
                else:
                    agreement[first, second] = -1
                    degrees[first] += 1
    colours, support, used = np.full(count, -1), np.zeros(count, np.int64), 0
    for _ in range(count):
        value = 0
        for other in range(count):
            support[other] = 0
            if degrees[other] > degrees[value]:
                value = other
        for other in range(count):
            colour, agreeing = colours[other], agreement[value, other]
            if colour >= 0 and support[colour] >= 0:
                support[colour] = -1 if agreeing < 0 else support[colour] + agreeing
        chosen, most = used, -1
        for colour in range(used):
            if support[colour] > most:
                chosen, most = colour, support[colour]
        colours[value], degrees[value], used = chosen, -1, max(used, chosen + 1)
    return colours
