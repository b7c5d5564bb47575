"""A design matrix over some rows, held in pieces, and its products with coefficients and with another."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from interplay._arrays import Codes, Floats, Integers
from interplay._jit import tight_kernel
from interplay._threads import checkpoint, run_in_order

_CHUNK_VALUES, _FEWEST_ROWS = 1 << 17, 1024  # So much of a matrix, written out, stays near the cache.
_TILE_ROWS = 32  # And these stay in it.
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
        return self.basis is not None or (self.count == 1 and len(self.values) > 0)

    def part(self, rows: slice) -> "Piece":
        return self._replace(cells=self.cells[rows], values=self.values[rows])

    def add_scores(self, coefficients: Floats, scores: Floats) -> None:
        if self.is_dense and self.basis is None:
            scores += self.values @ coefficients
        else:
            table = coefficients if self.basis is None else self.basis @ coefficients
            _look_up(self.cells, self.values, np.ascontiguousarray(table), scores)

    def pull_back(self, by_row: Floats) -> Floats:
        if self.is_dense and self.basis is None:
            return self.values.T @ by_row
        sums = np.zeros((self.count * self.width, by_row.shape[1]))
        _add_up(self.cells, self.values, by_row, sums)
        return sums if self.basis is None else self.basis.T @ sums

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
        for piece, span in zip(self.pieces, self.spans, strict=True):
            piece.add_scores(coefficients[span], scores)
        return scores

    def pull_back(self, values: Floats) -> Floats:
        """The transpose of `scores`."""
        values = np.ascontiguousarray(values)
        return np.concatenate([piece.pull_back(values) for piece in self.pieces])

    def cross(self, other: "Matrix", weights: Floats, threads: int) -> Floats:
        """X'WZ, with `other` as Z, for each column of `weights`: an array (outputs, own size, its size)."""
        width = sum(one.size if one.is_dense else one.width for one in (*self.pieces, *other.pieces))
        step = max(_CHUNK_VALUES // width, _FEWEST_ROWS)
        parts = [slice(at, min(at + step, self.rows)) for at in range(0, self.rows, step)]
        # Always the same two halves, so that the number of threads cannot change a rounding.
        halves = [half for half in (parts[: len(parts) // 2], parts[len(parts) // 2 :]) if half]
        sums = run_in_order(
            lambda half: _cross(self, other, weights, half), halves, min(threads, len(halves))
        )
        return np.asarray(sum(sums))

    def _places(self, *, dense: bool) -> Integers:
        flags = np.repeat([piece.is_dense for piece in self.pieces], [piece.size for piece in self.pieces])
        return np.flatnonzero(flags == dense)


class _Chunk(NamedTuple):
    """Some rows of a matrix: the dense pieces side by side, and the others as they are."""

    dense: Floats
    sparse: list[tuple[Piece, slice]]  # with their places among the sparse columns

    def entries(self) -> tuple[Codes, Floats]:
        """The sparse pieces' places and values, as arrays (rows, entries in each)."""
        shape = len(self.dense), sum(piece.width for piece, _ in self.sparse)
        places, values, done = np.empty(shape, np.uint32), np.empty(shape), 0
        for piece, span in self.sparse:
            _write_entries(piece.cells, piece.values, span.start, done, places, values)
            done += piece.width
        return places, values


def _chunks(matrix: Matrix, parts: list[slice]) -> Iterator[_Chunk]:
    """Each chunk overwrites the one before it."""
    dense = _side_by_side([piece for piece in matrix.pieces if piece.is_dense])
    sparse = _side_by_side([piece for piece in matrix.pieces if not piece.is_dense])
    spelled = [(piece, span) for piece, span in dense if piece.basis is None]
    # All pieces with a basis are written in one sweep, tile by tile: whole columns would leave the cache.
    bases = [(piece.cells, piece.basis, span.start) for piece, span in dense if piece.basis is not None]
    cells = np.array([own[parts[0].start : parts[-1].stop] for own, _, _ in bases])
    table = np.concatenate([np.empty(0), *(basis.ravel() for _, basis, _ in bases)])
    starts = accumulate((basis.size for _, basis, _ in bases), initial=0)
    layout = np.array([(next(starts), basis.shape[1], first) for _, basis, first in bases], np.uint64)
    buffer = np.empty((parts[0].stop - parts[0].start, sum(piece.size for piece, _ in dense)))
    for rows in parts:
        written = buffer[: rows.stop - rows.start]
        if bases:
            _write_rows(cells, rows.start - parts[0].start, table, layout, written)
        for piece, span in spelled:
            written[:, span] = piece.values[rows]
        yield _Chunk(written, [(piece.part(rows), span) for piece, span in sparse])


def _side_by_side(pieces: Sequence[Piece]) -> list[tuple[Piece, slice]]:
    starts = accumulate((piece.size for piece in pieces), initial=0)
    return [(piece, slice(*ends)) for piece, ends in zip(pieces, pairwise(starts), strict=True)]


def _cross(left: Matrix, right: Matrix, weights: Floats, parts: list[slice]) -> Floats:
    """Dense by dense is a matrix product. A sparse piece adds the other side's rows to its cells."""
    (left_dense, left_sparse), (right_dense, right_sparse) = (
        [matrix._places(dense=dense) for dense in (True, False)] for matrix in (left, right)
    )
    quarters = (
        (left_dense, right_dense),
        (right_dense, left_sparse),
        (left_dense, right_sparse),
        (left_sparse, right_sparse),
    )
    outputs, is_gram = weights.shape[1], left is right
    both_dense, by_left, by_right, both_sparse = (
        np.zeros((outputs, len(second), len(first))) for first, second in quarters
    )
    others = _chunks(right, parts)
    for rows, x in zip(parts, _chunks(left, parts), strict=True):
        checkpoint()
        z = x if is_gram else next(others)
        places, entries = x.entries()
        for output, own in enumerate(np.ascontiguousarray(weights[rows].T)):
            if is_gram:
                rooted = x.dense * np.sqrt(own)[:, None]
                both_dense[output] += rooted.T @ rooted
            else:
                both_dense[output] += (z.dense * own[:, None]).T @ x.dense
                for piece, span in x.sparse:
                    _add_weighted(piece.cells, piece.values, own, z.dense, by_left[output, span])
            reach = 0  # Of a Gram matrix, one triangle is enough.
            for piece, span in z.sparse:
                reach = reach + piece.width if is_gram else places.shape[1]
                _add_weighted(piece.cells, piece.values, own, x.dense, by_right[output, span])
                _add_entries(
                    piece.cells, piece.values, own, places, entries, reach, both_sparse[output, span]
                )
    if is_gram:
        by_left, both_sparse = by_right, np.tril(both_sparse) + np.tril(both_sparse, -1).mT
    product = np.empty((outputs, left.size, right.size))
    product[:, left_dense[:, None], right_dense] = both_dense.mT
    product[:, left_sparse[:, None], right_dense] = by_left
    product[:, left_dense[:, None], right_sparse] = by_right.mT
    product[:, left_sparse[:, None], right_sparse] = both_sparse.mT
    return product


def row_products(codes: Codes, functions: Floats, values: Floats = _ONES) -> Floats:
    """Each of a row's `values` times each of the `functions` (codes, functions) of its code."""
    products = np.empty((len(codes), values.shape[1] * functions.shape[1]))
    _multiply(codes, functions, values, products)
    return products


@tight_kernel
def _multiply(codes: Codes, functions: Floats, values: Floats, products: Floats) -> None:
    count = functions.shape[1]
    for top in range(0, len(codes), _TILE_ROWS):
        own, factors, tile = codes[top:], values[top:], products[top : top + _TILE_ROWS]
        for slot in range(values.shape[1]):
            for function in range(count):
                place = np.uint64(slot * count + function)
                for row in range(len(tile)):
                    tile[row, place] = functions[own[row], function] * (
                        factors[row, slot] if len(values) else 1.0
                    )


@tight_kernel
def _look_up(cells: Codes, values: Floats, table: Floats, scores: Floats) -> None:
    width = values.shape[1]
    if not len(values) and table.shape[1] == 1:  # Without the inner loops, this is five times as fast.
        for row in range(len(cells)):
            scores[row, 0] += table[cells[row], 0]
        return
    if table.shape[1] == 1:
        for slot in range(width):
            for row in range(len(cells)):
                scores[row, 0] += values[row, slot] * table[np.uint64(cells[row] * width + slot), 0]
        return
    for row in range(len(cells)):
        target = scores[row]
        for slot in range(width):
            value, source = values[row, slot] if len(values) else 1.0, table[cells[row] * width + slot]
            for output in range(len(target)):
                target[output] += value * source[output]


@tight_kernel
def _add_up(cells: Codes, values: Floats, by_row: Floats, sums: Floats) -> None:
    width = values.shape[1]
    if not len(values) and sums.shape[1] == 1:
        for row in range(len(cells)):
            sums[cells[row], 0] += by_row[row, 0]
        return
    if sums.shape[1] == 1:
        for slot in range(width):
            for row in range(len(cells)):
                sums[np.uint64(cells[row] * width + slot), 0] += values[row, slot] * by_row[row, 0]
        return
    for row in range(len(cells)):
        source = by_row[row]
        for slot in range(width):
            value, target = values[row, slot] if len(values) else 1.0, sums[cells[row] * width + slot]
            for output in range(len(source)):
                target[output] += value * source[output]


@tight_kernel
def _add_weighted(cells: Codes, values: Floats, weights: Floats, dense: Floats, sums: Floats) -> None:
    width = values.shape[1]
    for row in range(len(cells) if dense.shape[1] else 0):
        source = dense[row]
        for slot in range(width):
            value = weights[row] * values[row, slot] if len(values) else weights[row]
            target = sums[cells[row] * width + slot]
            for column in range(len(source)):
                target[column] += value * source[column]


@tight_kernel
def _add_entries(
    cells: Codes, values: Floats, weights: Floats, places: Codes, entries: Floats, reach: int, sums: Floats
) -> None:
    width = values.shape[1]
    for row in range(len(cells)):
        own_places, own_entries = places[row], entries[row]
        for slot in range(width):
            value = weights[row] * values[row, slot] if len(values) else weights[row]
            target = sums[cells[row] * width + slot]
            for entry in range(reach):
                target[own_places[entry]] += value * own_entries[entry]


@tight_kernel
def _write_rows(cells: Codes, first: int, table: Floats, layout: NDArray[np.uint64], dense: Floats) -> None:
    """`layout` has, for each piece, its start in `table`, its width, and its first column in `dense`."""
    for top in range(0, len(dense), _TILE_ROWS):
        tile = dense[top : top + _TILE_ROWS]
        for piece in range(len(layout)):
            own, width = cells[piece, first + top :], layout[piece, 1]
            for column in range(width):
                start, place = layout[piece, 0] + column, layout[piece, 2] + column
                for row in range(len(tile)):
                    tile[row, place] = table[start + own[row] * width]


@tight_kernel
def _write_entries(
    cells: Codes, values: Floats, start: int, first: int, places: Codes, entries: Floats
) -> None:
    width = values.shape[1]
    for row in range(len(cells)):
        for slot in range(width):
            places[row, first + slot] = start + cells[row] * width + slot
            entries[row, first + slot] = values[row, slot] if len(values) else 1.0
