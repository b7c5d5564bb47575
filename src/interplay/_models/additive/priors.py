"""Terms to be fitted. A term's table is its basis times coefficients with independent Gaussian priors.

Each *part* of a basis has a prior variance of its own, which is learned.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from interplay._arrays import Codes, Flags, Floats, Integers
from interplay._models.additive.axes import Axis

_CURVE_DECAY = 1.25  # of the cosines' amplitudes: 1 is a random walk, and 2 a spline


@dataclass
class Block:
    columns: tuple[int, ...]
    cells: Codes  # each row's place among the occupied cells: those that get a value
    occupied: Integers  # their flat indices in the table of the columns' groups
    basis: Floats | None  # (occupied cells, coefficients); None gives each cell a coefficient
    kinds: list[str]  # of each part; parts of one kind borrow strength from each other
    sizes: list[int]

    @property
    def size(self) -> int:
        return sum(self.sizes)

    def project(self, by_cell: Floats) -> Floats:
        return by_cell if self.basis is None else self.basis.T @ by_cell

    def expand(self, coefficients: Floats) -> Floats:
        return coefficients if self.basis is None else self.basis @ coefficients


def intercept_block(rows: int) -> Block:
    return Block((), np.zeros(rows, np.uint32), np.zeros(1, np.int64), None, ["intercept"], [1])


def cell_block(column: int, axis: Axis, kind: str) -> Block:
    levels = len(axis.counts)
    return Block((column,), axis.codes.astype(np.uint32), np.arange(levels), None, [kind], [levels])


def main_block(column: int, axis: Axis, most_cosines: int) -> Block:
    """Categories are independent. Numbers get a straight line, and a curve between smooth and rough."""
    block = cell_block(column, axis, "levels")
    if not axis.ordered:
        return block
    counts = axis.counts[: axis.ordered]
    places = _places(counts)
    frequencies = np.arange(1, min(axis.ordered, most_cosines + 1))
    parts = {
        "line": np.column_stack([_standardized(line, counts) for line in (places, axis.bin_means)]),
        "curve": np.cos(np.pi * np.outer(places, frequencies)) * frequencies**-_CURVE_DECAY,
    }
    others = len(axis.counts) - axis.ordered
    columns = [np.pad(part - counts @ part / counts.sum(), ((0, others), (0, 0))) for part in parts.values()]
    if others:
        columns.append(np.eye(len(axis.counts))[:, axis.ordered :])
    block.basis, block.sizes = np.hstack(columns), [part.shape[1] for part in columns]
    block.kinds = [*parts, "levels"][: len(columns)]
    return block


def joint_block(columns: tuple[int, ...], axes: Sequence[Axis], size: int) -> Block:
    """The product of the columns' bases, of which about `size` of the smoothest directions are kept."""
    order = len(columns)
    shape = [int(axis.groups(order).max()) + 1 for axis in axes]
    flat = np.ravel_multi_index([axis.groups(order)[axis.codes] for axis in axes], shape)
    seen = _informed(np.bincount(flat, minlength=np.prod(shape)).reshape(shape) > 0, axes).ravel()
    occupied, cells = np.flatnonzero(seen), (np.cumsum(seen) - 1).astype(np.uint32)[flat]
    block = Block(columns, cells, occupied, None, [f"order {order}"], [len(occupied)])
    if any(axis.ordered for axis in axes):
        bases, amplitudes = zip(*(_joint_basis(axis, order) for axis in axes), strict=True)
        amplitude = reduce(np.multiply.outer, amplitudes).ravel()
        categories = np.prod([count for count, axis in zip(shape, axes, strict=True) if not axis.ordered])
        # Equally smooth directions stay together, or the order of the columns would choose among them.
        smoothness = amplitude.round(12)
        kept = np.flatnonzero(smoothness >= np.sort(smoothness)[-max(size, 3 * int(categories)) :][0])
        places = zip(bases, np.unravel_index(occupied, shape), np.unravel_index(kept, shape), strict=True)
        block.basis = (
            np.prod([basis[np.ix_(cell, frequency)] for basis, cell, frequency in places], axis=0)
            * amplitude[kept]
        )
        block.sizes = [len(kept)]
    return block


def _informed(has_rows: Flags, axes: Sequence[Axis]) -> Flags:
    """The cells that get a value. Along a measured column, an empty bin takes after its neighbours."""
    informed = has_rows.copy()
    for place, axis in enumerate(axes):
        if axis.is_measured:
            bins = np.moveaxis(informed, place, 0)[: axis.ordered_groups(len(axes))]
            bins |= bins.any(axis=0)
    return informed


def _joint_basis(axis: Axis, order: int) -> tuple[Floats, Floats]:
    counts = np.bincount(axis.groups(order), axis.counts).astype(np.float64)
    ordered = axis.ordered_groups(order)
    basis, amplitude = np.eye(len(counts)), np.ones(len(counts))
    if ordered:
        basis[:ordered, :ordered] = np.cos(np.pi * np.outer(_places(counts[:ordered]), np.arange(ordered)))
        amplitude[:ordered] = np.append(0.6, 1 / np.arange(1.0, ordered))
    return basis, amplitude


def _places(counts: Floats) -> Floats:
    """Bins on (0, 1): half by their rows and half evenly, so that one heavy value cannot squeeze the rest."""
    widths = counts / counts.sum() + 1 / len(counts)
    return np.asarray((np.cumsum(widths) - widths / 2) / 2)


def _standardized(values: Floats, counts: Floats) -> Floats:
    centred = values - counts @ values / counts.sum()
    return np.asarray(centred / max(np.sqrt(counts @ centred**2 / counts.sum()), 1e-300))
