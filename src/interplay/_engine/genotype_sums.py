"""Sums of many values of the rows, by the 4 x 4 codes of pairs of columns."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from interplay._arrays import Codes, Floats, Integers
from interplay._engine.vectors import address, aligned, instruction
from interplay._jit import tight_kernel

_WIDTH = 8  # values that are added at once
_PAIRS = 4  # that take turns, so that no addition waits for the one before it
_ROWS = 128  # So many rows' values stay in the cache while all the pairs use them.


def padded(values: Floats) -> Floats:
    """A copy of (rows, any) as `sums_by_codes` takes it, filled up with zeros."""
    rows, width = len(values), -(-values.shape[1] // _WIDTH) * _WIDTH
    copy = aligned(rows * width, np.float64).reshape(rows, width)
    copy[:, : values.shape[1]], copy[:, values.shape[1] :] = values, 0
    return copy


def sums_by_codes(codes: Codes, pairs: Integers, values: Floats) -> Floats:
    """(pairs, 16, values), where the first column's code counts four times. All codes are under 4."""
    whole = np.pad(pairs, ((0, -len(pairs) % _PAIRS), (0, 0)))
    sums = aligned(len(whole) * 16 * values.shape[1], np.float64)
    sums[:] = 0
    _add_up(codes, whole, values.ravel(), values.shape[1], np.empty((_PAIRS, _ROWS), np.int32), sums)
    return sums.reshape(len(whole), 16, values.shape[1])[: len(pairs)]


@instruction(types.none)
def _add(builder: Any, target: Any, to: Any, source: Any, start: Any) -> Any:
    """Add `_WIDTH` values. The compiler does not vectorise a loop so short."""
    vector = ir.VectorType(ir.DoubleType(), _WIDTH)
    here, there = address(builder, target, to, vector), address(builder, source, start, vector)
    builder.store(builder.fadd(builder.load(here, align=8), builder.load(there, align=8)), here, align=8)


@tight_kernel
def _add_up(
    codes: Codes, pairs: Integers, values: Floats, width: int, places: NDArray[np.int32], sums: Floats
) -> None:
    for top in range(0, codes.shape[1], _ROWS):
        rows = min(_ROWS, codes.shape[1] - top)
        for start in range(0, len(pairs), _PAIRS):
            for pair in range(_PAIRS):
                first, second = codes[pairs[start + pair, 0], top:], codes[pairs[start + pair, 1], top:]
                line, base, step = places[pair], np.int32(16 * pair * width), np.int32(width)
                for row in range(rows):
                    line[row] = base + np.int32(4 * first[row] + second[row]) * step
            for part in range(0, width, _WIDTH):
                own, source = sums[16 * start * width + part :], values[top * width + part :]
                for row in range(rows):
                    for pair in range(_PAIRS):
                        _add(own, places[pair, row], source, row * width)
