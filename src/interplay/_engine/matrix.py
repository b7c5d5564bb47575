"""A design matrix over some rows, held in pieces, and its products with coefficients and with another."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from interplay._arrays import Codes, Floats, Integers
from interplay._engine.vectors import address, aligned, instruction, keep_loops_rolled, repeated
from interplay._jit import tight_kernel
from interplay._threads import checkpoint, run_in_order

_CHUNK_VALUES, _FEWEST_ROWS = 1 << 17, 1024  # So much of a matrix, written out, stays near the cache.
_TILE_ROWS = 32  # And these stay in it.
_RUN = 8  # Dense rows are padded to a multiple of so many values, which are added at once.
_DOUBLES = ir.VectorType(ir.DoubleType(), _RUN)
_COPIES = 4  # of small sums, among which the rows take turns: else each would wait for the one before
_ONES = np.empty((0, 1))  # To a kernel, no values means a one in every row.


class Piece(NamedTuple):
    """Some columns of a matrix. Each row lies in one cell, and is zero in the columns of all other cells.

    A cell has one column of ones, or as many columns as a row has `values`. With a `basis`, the piece is
    dense instead: each row is the basis's row for its cell.
    """

    cells: Codes  # (rows,), uint16
    count: int  # type: ignore[assignment]
    values: Floats = _ONES
    basis: Floats | None = None  # (count, columns)

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    @property
    def size(self) -> int:
        return self.count * self.width if self.basis is None else int(self.basis.shape[1])

    @property
    def is_dense(self) -> bool:
        return self.basis is not None or self.count == 1

    def part(self, rows: slice) -> "Piece":
        return self._replace(cells=self.cells[rows], values=self.values[rows])

    def table(self, coefficients: Floats) -> Floats:
        """The coefficients by cell, as `add_scores` takes them."""
        return np.ascontiguousarray(coefficients if self.basis is None else self.basis @ coefficients)

    def add_scores(self, table: Floats, rows: slice, scores: Floats) -> None:
        cells, values = self.cells[rows], self.values[rows]
        if self.count == 1:
            scores += values @ table if len(values) else table
        elif table.shape[1] == 1:
            _look_up_one(cells, values.ravel(), table.ravel(), scores.ravel())
        else:
            _look_up(cells, values, table, scores)

    def pull_back(self, by_row: Floats) -> Floats:
        if self.count == 1 and self.basis is None:
            return (self.values.T if len(self.values) else np.ones((1, len(by_row)))) @ by_row
        size, outputs = self.count * self.width, by_row.shape[1]
        if outputs == 1:
            stride = size if 64 * self.count < len(by_row) else 0
            copies = np.zeros((_COPIES if stride else 1, size, 1))
            _add_up_one(self.cells, self.values.ravel(), by_row.ravel(), stride, copies.ravel())
            sums = copies.sum(axis=0)
        else:
            sums = np.zeros((size, outputs))
            _add_up(self.cells, self.values, by_row, sums)
        return np.asarray(sums if self.basis is None else self.basis.T @ sums)

    def gram(self, weights: Floats) -> Floats:
        """Its own X'WX for each column of `weights`."""
        if self.basis is not None:
            totals = self._replace(basis=None).pull_back(weights)
            return np.asarray(self.basis.T @ (totals.T[:, :, None] * self.basis))
        grams = np.zeros((weights.shape[1], self.count, self.width, self.count, self.width))
        cells = np.arange(self.count)
        for gram, own in zip(grams, weights.T[:, :, None], strict=True):
            blocks = self.pull_back(self.values * own if len(self.values) else np.ascontiguousarray(own))
            gram[cells, :, cells] = blocks.reshape(self.count, self.width, self.width)
        return grams.reshape(-1, self.size, self.size)


class Matrix:
    def __init__(self, pieces: Sequence[Piece]) -> None:
        self.pieces = pieces
        self.rows = len(pieces[0].cells)
        self.spans = [span for _, span in _side_by_side(pieces)]
        self.size = self.spans[-1].stop

    def scores(self, coefficients: Floats) -> Floats:
        scores = np.zeros((self.rows, coefficients.shape[1]))
        tables = [
            piece.table(coefficients[span]) for piece, span in zip(self.pieces, self.spans, strict=True)
        ]
        step = max(_CHUNK_VALUES // 2 // max(scores.shape[1], 1), _TILE_ROWS)
        for rows in (slice(at, at + step) for at in range(0, self.rows, step)):
            for piece, table in zip(self.pieces, tables, strict=True):
                piece.add_scores(table, rows, scores[rows])
        return scores

    def pull_back(self, values: Floats) -> Floats:
        """The transpose of `scores`."""
        values = np.ascontiguousarray(values)
        return np.concatenate([piece.pull_back(values) for piece in self.pieces])

    def cross(self, other: "Matrix", weights: Floats, threads: int) -> Floats:
        """X'WZ, with `other` as Z, for each column of `weights`: an array (outputs, own size, its size)."""
        if self.size == 1 and self.pieces[0].basis is None and not len(self.pieces[0].values):  # an intercept
            return other.pull_back(weights).T[:, None].copy()
        width = sum(one.size if one.is_dense else one.width for one in (*self.pieces, *other.pieces))
        step = max(_CHUNK_VALUES // width, _FEWEST_ROWS)
        parts = [slice(at, min(at + step, self.rows)) for at in range(0, self.rows, step)]
        # Always the same two halves, so that the number of threads cannot change a rounding.
        halves = [half for half in (parts[: len(parts) // 2], parts[len(parts) // 2 :]) if half]
        sums = run_in_order(
            lambda half: _cross(self, other, weights, half), halves, min(threads, len(halves))
        )
        product = reduce(np.add, sums)
        if self is other:  # Only the lower triangle is whole.
            product = product[:, :, : product.shape[1]]
            product = np.where(np.tri(product.shape[1], dtype=bool), product, product.mT)
        return np.ascontiguousarray(product.take(other._places, axis=1).take(self._places, axis=2).mT)

    @cached_property
    def _sizes(self) -> tuple[int, int]:
        """Of the dense columns, with their padding, and of the sparse ones."""
        dense = sum(piece.size for piece in self.pieces if piece.is_dense)
        return _padded(dense), self.size - dense

    @cached_property
    def _places(self) -> Integers:
        """Of each column, once the dense ones are put first."""
        flags = np.repeat([piece.is_dense for piece in self.pieces], [piece.size for piece in self.pieces])
        return np.where(flags, np.cumsum(flags), self._sizes[0] + np.cumsum(~flags)) - 1


class _Chunk(NamedTuple):
    """Some rows of a matrix: the dense pieces side by side, and the others' entries."""

    dense: Floats  # with padding that has no meaning
    places: Codes  # (rows, entries in each), among the sparse columns
    entries: Floats


def _padded(size: int) -> int:
    return -(-size // _RUN) * _RUN


def _zeros(*shape: int) -> Floats:
    zeros = aligned(math.prod(shape), np.float64).reshape(shape)
    zeros.fill(0)
    return zeros


def _chunks(matrix: Matrix, parts: list[slice]) -> Iterator[_Chunk]:
    """Each chunk overwrites the one before it."""
    dense = _side_by_side([piece for piece in matrix.pieces if piece.is_dense])
    sparse = _side_by_side([piece for piece in matrix.pieces if not piece.is_dense])
    spelled = [(piece.values, span) for piece, span in dense if piece.basis is None]
    # All pieces with a basis are written in one sweep, row by row: whole columns would leave the cache.
    bases = [(piece.cells, piece.basis, span.start) for piece, span in dense if piece.basis is not None]
    cells = np.array([own[parts[0].start : parts[-1].stop] for own, _, _ in bases])
    table = np.concatenate([*(basis.ravel() for _, basis, _ in bases), np.zeros(_RUN)])
    starts = accumulate((basis.size for _, basis, _ in bases), initial=0)
    layout = np.array([(next(starts), basis.shape[1], first) for _, basis, first in bases])
    most, firsts = parts[0].stop - parts[0].start, [0, *accumulate(piece.width for piece, _ in sparse)]
    room = _Chunk(
        _zeros(most + 1, _padded(sum(piece.size for piece, _ in dense))),
        np.empty((most, firsts[-1]), np.uint32),
        np.empty((most, firsts[-1])),
    )
    for rows in parts:
        size = rows.stop - rows.start
        chunk = _Chunk(room.dense[:size], room.places[:size], room.entries[:size])
        if bases:
            _write_rows(cells, rows.start - parts[0].start, table, layout, chunk.dense)
        for values, span in spelled:
            chunk.dense[:, span] = values[rows] if len(values) else 1.0
        for (piece, span), first in zip(sparse, firsts, strict=False):
            _write_entries(piece.cells[rows], piece.values[rows], span.start, first, *chunk[1:])
        yield chunk


def _side_by_side(pieces: Sequence[Piece]) -> list[tuple[Piece, slice]]:
    starts = accumulate((piece.size for piece in pieces), initial=0)
    return [(piece, slice(*ends)) for piece, ends in zip(pieces, pairwise(starts), strict=True)]


def _cross(left: Matrix, right: Matrix, weights: Floats, parts: list[slice]) -> Floats:
    """Dense by dense is a matrix product. A sparse entry adds the other side's row to its own column.

    The columns of the product are the dense ones, with their padding, and then the sparse ones.
    """
    (x_dense, x_sparse), (z_dense, z_sparse) = left._sizes, right._sizes
    product, is_gram = (
        _zeros(weights.shape[1], z_dense + z_sparse, x_dense + _padded(x_sparse)),
        left is right,
    )
    by_left = _zeros(len(product), 0 if is_gram else x_sparse, z_dense)
    others = _chunks(right, parts)
    for rows, x in zip(parts, _chunks(left, parts), strict=True):
        checkpoint()
        z = x if is_gram else next(others)
        for output, own in enumerate(np.ascontiguousarray(weights[rows].T)):
            if is_gram:
                rooted = x.dense * np.sqrt(own)[:, None]
                product[output, :z_dense, :x_dense] += rooted.T @ rooted
            else:
                is_narrower = z_dense < x_dense
                weighted = (z if is_narrower else x).dense * own[:, None]
                product[output, :z_dense, :x_dense] += (
                    weighted.T @ x.dense if is_narrower else z.dense.T @ weighted
                )
                _add_crossed(x, z, own, 0, False, by_left[output])
            _add_crossed(z, x, own, x.places.shape[1], is_gram, product[output, z_dense:])
    if not is_gram:
        product[:, :z_dense, x_dense : x_dense + x_sparse] = by_left.mT
    return product


def row_products(codes: Codes, functions: Floats, values: Floats = _ONES) -> Floats:
    """Each of a row's `values` times each of the `functions` (codes, functions) of its code."""
    count, width = functions.shape[1], values.shape[1] * functions.shape[1]
    products = np.empty(len(codes) * width + _RUN)
    _multiply(codes, np.append(functions, np.zeros(_RUN)), count, values, products)
    return products[:-_RUN].reshape(len(codes), width)


@tight_kernel
def _multiply(codes: Codes, functions: Floats, count: int, values: Floats, products: Floats) -> None:
    """A last run sticks out into places that are written later, so the flat arrays end with spare room."""
    target = 0
    for row in range(len(codes)):
        for slot in range(values.shape[1]):
            factor = values[row, slot] if len(values) else 1.0
            for run in range(0, count, _RUN):
                _copy_run(products, target + run, functions, codes[row] * count + run, factor)
            target += count


@tight_kernel
def _look_up_one(cells: Codes, values: Floats, table: Floats, scores: Floats) -> None:
    """For one output, with all arrays flat. That is five times as fast as the general loops."""
    width = np.uint64(len(values) // max(len(cells), 1))
    if not width:
        for row in range(len(cells)):
            scores[row] += table[cells[row]]
    elif width == 1:
        for row in range(len(cells)):
            scores[row] += values[row] * table[cells[row]]
    else:
        for row in range(len(cells)):
            total, own, cell = scores[row], np.uint64(row) * width, cells[row] * width
            for slot in range(width):
                total += values[own + slot] * table[cell + slot]
            scores[row] = total


@tight_kernel
def _add_up_one(cells: Codes, values: Floats, by_row: Floats, stride: int, sums: Floats) -> None:
    """The transpose. Copies of the sums lie `stride` apart."""
    width = np.uint64(len(values) // max(len(cells), 1))
    if not width:
        for row in range(len(cells)):
            sums[np.uint64(row % _COPIES * stride) + cells[row]] += by_row[row]
    elif width == 1:
        for row in range(len(cells)):
            sums[np.uint64(row % _COPIES * stride) + cells[row]] += values[row] * by_row[row]
    else:
        for row in range(len(cells)):
            value, own = by_row[row], np.uint64(row) * width
            cell = np.uint64(row % _COPIES * stride) + cells[row] * width
            for slot in range(width):
                sums[cell + slot] += values[own + slot] * value


@tight_kernel
def _look_up(cells: Codes, values: Floats, table: Floats, scores: Floats) -> None:
    width = values.shape[1]
    for row in range(len(cells)):
        target = scores[row]
        for slot in range(width):
            value, source = values[row, slot] if len(values) else 1.0, table[cells[row] * width + slot]
            for output in range(len(target)):
                target[output] += value * source[output]


@tight_kernel
def _add_up(cells: Codes, values: Floats, by_row: Floats, sums: Floats) -> None:
    width = values.shape[1]
    for row in range(len(cells)):
        source = by_row[row]
        for slot in range(width):
            value, target = values[row, slot] if len(values) else 1.0, sums[cells[row] * width + slot]
            for output in range(len(source)):
                target[output] += value * source[output]


@instruction(types.void)
def _copy_run(builder: Any, target: Any, to: Any, source: Any, at: Any, factor: Any) -> None:
    run = builder.load(address(builder, source, at, _DOUBLES), align=8)
    run = builder.fmul(run, repeated(builder, factor, _RUN))
    builder.store(run, address(builder, target, to, _DOUBLES), align=8)
    keep_loops_rolled(builder)


@instruction(types.void)
def _add_run(builder: Any, target: Any, source: Any, at: Any, factor: Any) -> None:
    sums, more = (address(builder, array, at, _DOUBLES) for array in (target, source))
    more = builder.fmul(builder.load(more, align=8), repeated(builder, factor, _RUN), flags=("contract",))
    builder.store(builder.fadd(builder.load(sums, align=8), more, flags=("contract",)), sums, align=8)
    keep_loops_rolled(builder)


@tight_kernel
def _add_crossed(
    own: _Chunk, other: _Chunk, weights: Floats, reach: int, is_gram: bool, sums: Floats
) -> None:
    """For each of its `own` entries, add the other's dense row and its first `reach` entries."""
    width = other.dense.shape[1]
    for entry in range(own.places.shape[1]):
        for row in range(len(weights)):
            value, target, source = (
                weights[row] * own.entries[row, entry],
                sums[own.places[row, entry]],
                other.dense[row],
            )
            if value == 0:
                continue
            for run in range(width // _RUN):
                _add_run(target, source, run * _RUN, value)
            places, entries, sparse = other.places[row], other.entries[row], target[width:]
            for at in range(entry + 1 if is_gram else reach):
                sparse[places[at]] += value * entries[at]


@tight_kernel
def _write_rows(cells: Codes, first: int, table: Floats, layout: Integers, dense: Floats) -> None:
    """`layout` has, for each piece, its start in `table`, its width, and its first column in `dense`.

    A last run sticks out into columns that are written later, so both arrays need room after their ends.
    """
    for row in range(len(dense)):
        for piece in range(len(layout)):
            width = layout[piece, 1]
            source, target = layout[piece, 0] + cells[piece, first + row] * width, layout[piece, 2]
            for run in range(0, width, _RUN):
                _copy_run(dense, row * dense.shape[1] + target + run, table, source + run, 1.0)


@tight_kernel
def _write_entries(
    cells: Codes, values: Floats, start: int, first: int, places: Codes, entries: Floats
) -> None:
    width = values.shape[1]
    for row in range(len(cells)):
        for slot in range(width):
            places[row, first + slot] = start + cells[row] * width + slot
            entries[row, first + slot] = values[row, slot] if len(values) else 1.0
