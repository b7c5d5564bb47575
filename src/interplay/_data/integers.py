"""Encode at once the integer columns that need no fit of their own, each distinct value as a level."""

import mmap
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from interplay._arrays import Codes, Flags, Integers
from interplay._data.fitting import cannot_be_identifier
from interplay._data.response import KeptRows
from interplay._data.rules import LEAST_NAMED_ROWS, MANY_LEVELS, TableRules
from interplay._io.columns import EXACT_INTEGERS
from interplay._io.tables import RawTable
from interplay._jit import kernel
from interplay._threads import run_in_order

_SPAN = 256  # A column's values must lie this close together, so that their low bytes differ.
_TILE_ROWS, _TILE_COLUMNS = 256, 512
_BLOCK = 8
_IN_SMALL_PAGES = 1 << 25  # bytes
_HEAD_ROWS = 8192  # A level that is common among these is not rare.
# Under this many cells, loading a kernel takes longer than it saves. A column costs as much as its rows and
# `_COLUMN_COST` more.
_BLOCK_CELLS, _COLUMN_COST = 1_000_000, 5_000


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
    if rules.default.type == "nominal" and rows.weights is None:  # Many levels are kept too, if none is rare.
        for at in np.flatnonzero(
            (ranked.distinct > MANY_LEVELS) & (ranked.distinct <= rules.default.max_levels)
        ):
            head = np.bincount(ranked.codes[at, :_HEAD_ROWS], minlength=ranked.distinct[at])
            plain[at] = head.min() >= LEAST_NAMED_ROWS
    plain &= np.abs(ranked.lowest.astype(float)) < EXACT_INTEGERS / 2
    plain &= cannot_be_identifier(ranked.distinct, rows.count) & ~np.isin(chosen, list(rules.named))
    plain &= np.isin(chosen, positions)
    if not plain.any():
        return None
    places = np.full(len(positions), -1)
    places[np.searchsorted(positions, chosen[plain])] = np.flatnonzero(plain)
    return Block(places, ranked)


def rank_integers(matrix: NDArray[Any], threads: int) -> RankedIntegers:
    """Rank the values in each column of a (rows, columns) matrix."""
    rows, columns = matrix.shape
    codes = _fresh_bytes(columns * rows).reshape(columns, rows)
    occurs = np.zeros((columns, _SPAN), bool)
    lowest, highest = _take_low_bytes(matrix, codes, threads)
    # Unsigned arithmetic wraps to the true distance, even between the ends of int64.
    distance = highest.astype(np.uint64) - lowest.astype(np.uint64)
    spans = np.where(distance < _SPAN, distance + 1, 0).astype(np.int64)
    firsts = lowest.astype(np.uint8)
    jobs = [(codes[part], firsts[part], spans[part], occurs[part]) for part in _parts(columns, threads)]
    _run(_rank, jobs, threads)
    return RankedIntegers(codes, np.count_nonzero(occurs, axis=1), lowest, occurs)


def _fresh_bytes(size: int) -> Codes:
    """NumPy asks for huge pages. A virtual machine that gives free memory back to its host can take four
    times as long to supply those, which is a fifth of a short scan.
    """
    if not 0 < size <= _IN_SMALL_PAGES:
        return np.empty(size, np.uint8)
    return np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY), np.uint8)


def _take_low_bytes(matrix: NDArray[Any], codes: Codes, threads: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Fill `codes`, reading the matrix once, in its own order. Give each column's range."""
    rows, columns = matrix.shape
    by_columns = matrix.strides[0] < matrix.strides[1] or min(rows // threads, columns) < _BLOCK
    lines = np.ascontiguousarray(matrix.T if by_columns else matrix).view()
    lines.flags.writeable = False  # Numba would compile again for a read-only array.
    lowest = np.tile(matrix[0], (1 if by_columns else threads, 1))
    highest = lowest.copy()
    if by_columns:
        jobs = [
            (lines[part], codes[part], lowest[0, part], highest[0, part]) for part in _parts(columns, threads)
        ]
        _run(_narrow, jobs, threads)
    else:
        tiles = [
            (lines[part], codes, part.start, lowest[i], highest[i])
            for i, part in enumerate(_parts(rows, threads))
        ]
        _run(_narrow_and_transpose, tiles, threads)
    return lowest.min(axis=0), highest.max(axis=0)


def _run(task: Callable[..., None], jobs: Iterable[tuple[Any, ...]], threads: int) -> None:
    list(run_in_order(lambda arguments: task(*arguments), jobs, threads))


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
    """Both sides must be at least `_BLOCK` long: a last block that would stick out overlaps its neighbour."""
    rows, columns = matrix.shape
    # Blocks land in a tile, whose lines stay in the cache however far apart those of `codes` lie.
    tile = np.empty((_TILE_COLUMNS, _TILE_ROWS + 64), np.uint8)
    for next_top in range(0, rows, _TILE_ROWS):
        top = min(next_top, rows - _BLOCK)
        height = min(_TILE_ROWS, rows - top)
        for next_left in range(0, columns, _TILE_COLUMNS):
            left = min(next_left, columns - _BLOCK)
            width = min(_TILE_COLUMNS, columns - left)
            for next_row in range(0, height, _BLOCK):
                row = min(next_row, height - _BLOCK)
                for next_column in range(0, width, _BLOCK):
                    column = min(next_column, width - _BLOCK)
                    _move_block(matrix, (top + row, left + column), tile, (column, row), lowest, highest)
            for column in range(width):
                line, target = tile[column], codes[left + column, offset + top :]
                for row in range(height):
                    target[row] = line[row]


def _type_move_block(_: Any, matrix: Any, start: Any, tile: Any, end: Any, lowest: Any, highest: Any) -> Any:
    """Transpose the low bytes of the block at `start` into `tile` at `end`, and widen its columns' ranges.

    Written in vector instructions, because the compiler moves the bytes of a transposition one by one.
    NumPy takes four to eight times as long, which adds a tenth to the whole scan of a tall table.
    """

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def address(argument: int, *indices: Any) -> Any:
            kind = signature.args[argument]
            array = context.make_array(kind)(context, builder, arguments[argument])
            pointer = cgutils.get_item_pointer(context, builder, kind, array, indices)
            return builder.bitcast(
                pointer, ir.VectorType(context.get_data_type(kind.dtype), _BLOCK).as_pointer()
            )

        def shuffle(first: Any, second: Any, lanes: Iterable[int]) -> Any:
            mask = list(lanes)
            return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(mask))(mask))

        top, left = cgutils.unpack_tuple(builder, arguments[1])
        rows = [
            builder.load(address(0, builder.add(top, top.type(step)), left), align=1)
            for step in range(_BLOCK)
        ]
        # The processor does not foresee this order of reads. A prefetch past the end is harmless.
        word, pointer = ir.IntType(32), ir.IntType(8).as_pointer()
        prefetch = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(ir.VoidType(), [pointer, word, word, word]), "llvm.prefetch.p0"
        )
        for step in range(2 * _BLOCK, 3 * _BLOCK):
            ahead = builder.bitcast(address(0, builder.add(top, top.type(step)), left), pointer)
            builder.call(prefetch, [ahead, word(0), word(3), word(1)])  # to read, into every cache, as data

        compare = builder.icmp_signed if matrix.dtype.signed else builder.icmp_unsigned
        for argument, beats in ((4, "<"), (5, ">")):
            bound = builder.load(address(argument, left), align=1)
            for row in rows:
                bound = builder.select(compare(beats, row, bound), row, bound)
            builder.store(bound, address(argument, left), align=1)

        parts = [builder.trunc(row, ir.VectorType(ir.IntType(8), _BLOCK)) for row in rows]
        while len(parts) > 1:  # Interleave rows, then pairs of rows, then fours.
            run = parts[0].type.count // _BLOCK
            lanes = np.arange(2 * _BLOCK * run).reshape(2, _BLOCK, run).swapaxes(0, 1).ravel().tolist()
            parts = [
                shuffle(first, second, lanes) for first, second in zip(parts[::2], parts[1::2], strict=True)
            ]
        line, place = cgutils.unpack_tuple(builder, arguments[3])
        for step in range(_BLOCK):
            column = shuffle(parts[0], parts[0], range(step * _BLOCK, (step + 1) * _BLOCK))
            builder.store(column, address(2, builder.add(line, line.type(step)), place), align=1)

    return types.void(matrix, start, tile, end, lowest, highest), build


_move_block = intrinsic(_type_move_block)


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
