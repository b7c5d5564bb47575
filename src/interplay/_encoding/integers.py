"""Encode a whole matrix of small integers at once, each distinct value as a level."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from interplay._arrays import Codes, Flags, Integers
from interplay._jit import kernel

_SPAN = 256  # A column's values must lie this close together, so that their low bytes differ.
_TILE_ROWS, _TILE_COLUMNS = 256, 512


@dataclass(frozen=True)
class RankedIntegers:
    codes: Codes  # (columns, rows): each value's rank in its column
    distinct: Integers  # per column; 0 where the values lie too far apart, and the codes mean nothing
    lowest: NDArray[Any]
    occurs: Flags  # (columns, _SPAN): which values, counted from the lowest, a column has

    def values(self, column: int) -> NDArray[Any]:
        lowest = self.lowest[column]
        return np.array(
            [int(lowest) + step for step in np.flatnonzero(self.occurs[column]).tolist()], lowest.dtype
        )


def rank_integers(matrix: NDArray[Any], threads: int) -> RankedIntegers:
    """Rank the values in each column of a (rows, columns) matrix."""
    rows, columns = matrix.shape
    codes = np.empty((columns, rows), np.uint8)
    occurs = np.zeros((columns, _SPAN), bool)
    with ThreadPoolExecutor(threads) as pool:
        run = pool.map if threads > 1 else map
        lowest, highest = _take_low_bytes(matrix, codes, threads, run)
        # Unsigned arithmetic wraps to the true distance, even between the ends of int64.
        distance = highest.astype(np.uint64) - lowest.astype(np.uint64)
        spans = np.where(distance < _SPAN, distance + 1, 0).astype(np.int64)
        firsts = lowest.astype(np.uint8)
        list(
            run(
                lambda part: _rank(codes[part], firsts[part], spans[part], occurs[part]),
                _parts(columns, threads),
            )
        )
    return RankedIntegers(codes, np.count_nonzero(occurs, axis=1), lowest, occurs)


def _take_low_bytes(
    matrix: NDArray[Any], codes: Codes, threads: int, run: Any
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Fill `codes`, reading the matrix once, in its own order. Give each column's range."""
    rows, columns = matrix.shape
    by_columns = matrix.strides[0] < matrix.strides[1]
    lines = np.ascontiguousarray(matrix.T if by_columns else matrix).view()
    lines.flags.writeable = False  # Numba would compile again for a read-only array.
    lowest = np.tile(matrix[0], (1 if by_columns else threads, 1))
    highest = lowest.copy()
    if by_columns:
        jobs = [
            (lines[part], codes[part], lowest[0, part], highest[0, part]) for part in _parts(columns, threads)
        ]
        list(run(lambda job: _narrow(*job), jobs))
    else:
        tiles = [
            (lines[part], codes, part.start, lowest[i], highest[i])
            for i, part in enumerate(_parts(rows, threads))
        ]
        list(run(lambda job: _narrow_and_transpose(*job), tiles))
    return lowest.min(axis=0), highest.max(axis=0)


def _parts(size: int, count: int) -> list[slice]:
    edges = sorted({size * part // count for part in range(count + 1)})
    return [slice(start, stop) for start, stop in pairwise(edges)]


@kernel
def _narrow(columns: NDArray[Any], codes: Codes, lowest: NDArray[Any], highest: NDArray[Any]) -> None:
    for column in range(len(columns)):
        values, target = columns[column], codes[column]
        low = high = values[0]
        for row in range(len(values)):
            value = values[row]
            low, high = min(low, value), max(high, value)
            target[row] = value
        lowest[column], highest[column] = low, high


@kernel
def _narrow_and_transpose(
    matrix: NDArray[Any], codes: Codes, offset: int, lowest: NDArray[Any], highest: NDArray[Any]
) -> None:
    rows, columns = matrix.shape
    tile = np.empty((_TILE_ROWS, _TILE_COLUMNS + 8), np.uint8)
    for top in range(0, rows, _TILE_ROWS):
        height = min(_TILE_ROWS, rows - top)
        for left in range(0, columns, _TILE_COLUMNS):
            width = min(_TILE_COLUMNS, columns - left)
            low, high = lowest[left : left + width], highest[left : left + width]
            for row in range(height):
                values, line = matrix[top + row, left : left + width], tile[row]
                for column in range(width):
                    value = values[column]
                    low[column] = min(low[column], value)
                    high[column] = max(high[column], value)
                    line[column] = value
            for column in range(width):
                target = codes[left + column, offset + top : offset + top + height]
                for row in range(height):
                    target[row] = tile[row, column]


@kernel
def _rank(codes: Codes, firsts: Codes, spans: Integers, occurs: Flags) -> None:
    """Turn low bytes into ranks, in place."""
    ranks = np.empty(_SPAN, np.uint8)
    for column in range(len(codes)):
        line, seen, first, span = codes[column], occurs[column], firsts[column], spans[column]
        if span == 0:
            continue
        if first:
            for row in range(len(line)):
                line[row] -= first
        found = 0
        for row in range(len(line)):
            if not seen[line[row]]:
                seen[line[row]] = True
                found += 1
                if found == span:  # Most columns show every value within their first rows.
                    break
        if found < span:
            rank = 0
            for step in range(span):
                ranks[step] = rank
                rank += seen[step]
            for row in range(len(line)):
                line[row] = ranks[line[row]]
