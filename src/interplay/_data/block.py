"""Choose the integer columns that need no fit of their own, and encode them together."""

from typing import NamedTuple

import numpy as np

from interplay._arrays import Integers
from interplay._data.identifiers import cannot_be_identifier
from interplay._data.integers import RankedIntegers, rank_integers
from interplay._data.response import KeptRows
from interplay._data.rules import TableRules
from interplay._io.columns import EXACT_INTEGERS
from interplay._io.tables import RawTable

# Under this many cells, loading a kernel takes longer than it saves. A column costs as much as its rows and
# `_COLUMN_COST` more.
_BLOCK_CELLS, _COLUMN_COST = 1_000_000, 5_000


class Block(NamedTuple):
    """Integer columns that were encoded together."""

    places: Integers  # of each in `ranked`, or -1, for every column asked for
    ranked: RankedIntegers


def encode_block(
    table: RawTable, positions: Integers, rules: TableRules, rows: KeptRows, threads: int
) -> Block | None:
    """Encode at once the integer columns for which a fit would surely keep each value as a level."""
    if len(positions) * (table.rows + _COLUMN_COST) < _BLOCK_CELLS:
        return None
    found = table.integer_block(positions)
    if found is None:
        return None
    chosen, matrix = found
    ranked = rank_integers(matrix if rows.kept is None else matrix[rows.kept[:]], threads)
    plain = (ranked.distinct > 0) & (ranked.distinct <= rules.default.values_kept_whole())
    plain &= np.abs(ranked.lowest.astype(float)) < EXACT_INTEGERS / 2
    plain &= cannot_be_identifier(ranked.distinct, rows.count) & ~np.isin(chosen, list(rules.named))
    plain &= np.isin(chosen, positions)
    if not plain.any():
        return None
    places = np.full(len(positions), -1)
    places[np.searchsorted(positions, chosen[plain])] = np.flatnonzero(plain)
    return Block(places, ranked)
