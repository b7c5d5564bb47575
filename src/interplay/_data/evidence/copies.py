"""Tell copies of a row, as a join or oversampling makes them, from separate observations that coincide.

Where rows coincide by chance, many more nearly do: they differ in one cell, perhaps the target. Copies have
no such neighbours. So each repeated row's neighbours say how many twins chance would have given it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from interplay._arrays import Flags, Floats, Integers
from interplay._data.evidence.cells import Cells
from interplay._data.response import Response
from interplay._data.summary import is_whole
from interplay._data.table import Notice

MANY_ROWS = 100  # Fewer distinct rows that always give the same target may well be all cases of a rule.
BY_CHANCE = 0.2  # twins for each repeated row: from here on, chance explains them
_LEAST_ROWS, _LEAST_COPIES = 30, 10
# Nothing is done about a few copies. These shares of the distinct rows, or of one class's, must be repeated.
_SHARE_OF_ALL, _SHARE_OF_A_CLASS, _LEAST_OF_A_CLASS = 0.25, 0.5, 5
_FEW_LEVELS = 100  # Each of so few is likely to come again, even if no other distinct row has it.
_PILE = 20  # times the usual number of copies
_WHOLE_UP_TO = 50_000  # rows; a longer table is first cleared by a sample


class Repeats:
    """The distinct rows of a table, by all their cells and their target."""

    def __init__(self, cells: Cells) -> None:
        self._cells = cells
        keys = sum(_hashes(_columns(cells)), np.zeros(len(cells), np.uint64))
        self.of_row, self._keys = pd.factorize(keys)
        self.first = _firsts(self.of_row)
        self.counts: Floats = np.bincount(self.of_row, cells.counts).astype(np.float64)

    def __len__(self) -> int:
        return len(self.first)

    @cached_property
    def twins_by_target(self) -> Floats:
        """The twins that each row should have, judged from the rows that differ from it in the target."""
        return next(self._by_column())[0]

    @cached_property
    def by_other_columns(self) -> tuple[Floats, Flags]:
        """The same, judged from any one other column; and whether a row has a cell that no other has."""
        by_column = self._by_column()
        twins, is_peculiar = np.zeros(len(self)), next(by_column)[1]
        for own, is_alone in by_column:
            twins, is_peculiar = np.maximum(twins, own), is_peculiar | is_alone
        # One neighbour with a very rare level would otherwise explain all the table's copies.
        return np.minimum(twins, 1), is_peculiar

    def _by_column(self) -> Iterator[tuple[Floats, Flags]]:
        for place, column in enumerate(_columns(self._cells)):
            own = column[self.first]
            neighbours, sharing = _others_alike(self._keys - _hashed(own, place)), _others_alike(own)
            levels = len(pd.unique(own))
            odds: Floats = sharing / np.maximum(len(self) - 1.0 - sharing, 1)
            if place and levels <= _FEW_LEVELS:
                odds = np.maximum(odds, 1 / levels)
            yield odds * neighbours, sharing == 0


def without_copies(cells: Cells, *, is_in_cases: bool) -> Response | None:
    """Keep one of each row's copies, with the weight of them all. None if there are no copies to speak of.

    With `is_in_cases`, any counts were given as such, so their unit is not in doubt.
    """
    if len(list(islice(cells.names(), 2))) < 2 and not cells.table.binned.any():
        return None  # The levels of a lone column are all that its rows could be.
    screened = cells.sample if len(cells) > _WHOLE_UP_TO else cells
    if not _has_repeats(screened):
        return None
    repeats = Repeats(screened)
    if screened is not cells:
        if _by_chance(repeats, repeats.counts > 1):
            return None
        repeats = Repeats(cells)
    if len(repeats) < _LEAST_ROWS:
        return None
    # The counts of a published table are often rounded to fives or thousands, which is no sign of copies.
    is_published = is_in_cases and len(repeats) == len(cells) and len(pd.unique(repeats.counts)) > 1
    response, times = (
        cells.response,
        1 if is_published else _common_factor(repeats, cells.table.schema.levels),
    )
    counts = repeats.counts / times
    weights = np.ones(len(cells)) if response.weights is None else response.weights[:]
    if (piles := _piles_among_copies(cells, repeats, counts)) is not None:
        places = pd.factorize(np.where(piles[repeats.of_row], ~np.arange(len(cells)), repeats.of_row))[0]
        weights = np.bincount(places, weights)
        return _merged(replace(response, weighting="weight"), places, weights / weights.max(), response.count)
    if times > 1 and response.weighting != "weight":
        return _merged(replace(response, weighting="frequency"), repeats.of_row, counts, response.count)
    return None


def _has_repeats(cells: Cells) -> bool:
    """Most tables are cleared by their first few columns."""
    if (cells.counts - 1).clip(0).sum() >= _LEAST_COPIES:
        return True
    keys = np.zeros(len(cells), np.uint64)
    for columns, hashes in enumerate(_hashes(_columns(cells))):
        keys += hashes
        if columns.bit_count() == 1 and len(keys) - len(pd.unique(keys)) < _LEAST_COPIES:
            return False
    return True


def _common_factor(repeats: Repeats, levels: Integers) -> int:
    """If every row occurs five, ten or fifteen times, the whole table was copied five times."""
    if len(repeats) < MANY_ROWS / 2 or not is_whole(repeats.counts) or repeats.counts.max() > 2**53:
        return 1
    factor = int(np.gcd.reduce(repeats.counts.astype(np.int64)))
    counts = repeats.counts / factor
    if factor == 1 or (counts % 2).mean() < 1 / 3 or (counts % 3 == 0).mean() > 1 / 2:
        return 1  # A table that lists all combinations has counts that are products, and so are seldom odd.
    # A balanced design has equal counts too, but it fills its grid, or its like rows differ in the target.
    is_design = len(pd.unique(counts)) < 3 and (
        len(repeats) < MANY_ROWS
        or np.log2(2 * len(repeats)) >= np.log2(levels).sum()
        or repeats.twins_by_target.mean() >= BY_CHANCE
    )
    return 1 if is_design else factor


def _piles_among_copies(cells: Cells, repeats: Repeats, counts: Floats) -> Flags | None:
    """None if the repeated rows are few, or are separate observations. Otherwise the piles, which are too.

    A pile is a row of common values, such as zeros, that comes far more often than the copied ones do.
    """
    repeated = counts > 1
    classes = cells.target[repeats.first] * cells.response.family.has_classes
    of_class = np.bincount(classes, repeated)
    is_class_copied = (of_class >= _LEAST_OF_A_CLASS) & (of_class >= _SHARE_OF_A_CLASS * np.bincount(classes))
    if repeated.mean() < _SHARE_OF_ALL and not is_class_copied.any():
        return None
    if _by_chance(repeats, repeated):
        return None
    most = _PILE * np.median(counts[repeated])
    piles = (counts > most) & ~repeats.by_other_columns[1]
    # A pile that is one line with a count cannot be kept as rows, and its weight would drown all others.
    return None if (cells.counts[piles[repeats.of_row]] > most).any() else piles


def _by_chance(repeats: Repeats, repeated: Flags) -> bool:
    return bool(
        not repeated.any()
        or repeats.twins_by_target[repeated].mean() >= BY_CHANCE
        or repeats.by_other_columns[0][repeated].mean() >= BY_CHANCE
    )


def _merged(response: Response, places: Integers, weights: Floats, before: float) -> Response:
    """`places` numbers the rows that are to be one, in the order in which they first occur."""
    first = _firsts(places)
    counted = np.arange(response.rows) if response.kept is None else np.flatnonzero(response.kept[:])
    kept = np.zeros(response.rows if response.kept is None else len(response.kept), np.bool_)
    kept[counted[first]] = True
    names = ("classes", "values", "offset", "prediction", "times")
    by_rows = {name: getattr(response, name) for name in names}
    is_even = bool((weights == 1).all())
    merged = replace(
        response,
        rows=len(first),
        kept=kept,
        weights=None if is_even else weights,
        weighting="none" if is_even else response.weighting,
        merged_into=places,
        counted=None if response.kept is None else response.kept[:],
        **{name: values[:][first] for name, values in by_rows.items() if values is not None},
    )
    message = (
        f"The {before:,.15g} rows were read as {merged.count:,.15g} and their copies, since chance would not "
        "repeat them so. A copy adds weight, but no evidence."
    )
    return replace(merged, notices=[*response.notices, Notice("rows", (), message)])


def _firsts(places: Integers) -> Integers:
    """Where each number first stands, of numbers that were given out in order."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(places), prepend=-1))


def _columns(cells: Cells) -> Iterator[Integers]:
    yield cells.target
    for name, column in chain(((name, cells.column(name)) for name in cells.names()), cells.identifiers()):
        if not cells.labels_the_counts(name, column):
            yield column
    yield from cells.known()


def _hashes(columns: Iterable[Integers]) -> Iterator[NDArray[np.uint64]]:
    """They add up to a row's key, so a column can be taken out of it again."""
    return (_hashed(column, place) for place, column in enumerate(columns))


def _hashed(cells: Integers, place: int) -> NDArray[np.uint64]:
    return np.asarray(pd.util.hash_array(cells.astype(np.int64) + (place << 40) + 2))


def _others_alike(keys: NDArray[np.integer]) -> Integers:
    groups = pd.factorize(keys)[0]
    return np.asarray(np.bincount(groups)[groups] - 1)
