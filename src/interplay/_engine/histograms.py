"""The counting kernel for many levels and for weights: histograms of several partners fused into one code."""

from typing import Any

import numpy as np
from numba import types

from interplay._arrays import Codes, Floats, Integers
from interplay._engine.plan import Panel
from interplay._engine.vectors import FEATURES, MATCHED, instruction, matching
from interplay._jit import kernel, tight_kernel

_COPIES, _FEW_CELLS = 4, 1024
# Up to here, a pass over the rows for each cell beats one that adds to their cells.
MOST_MATCHED_CELLS = 72 if "+avx512bw" in FEATURES else 36 if "+avx2" in FEATURES else 0


def fused(codes: Codes, panel: Panel, most_cells: int) -> tuple[Codes, Integers]:
    """One mixed-radix code for each run of partners, and where the runs start.

    A run has at most `most_cells` joint levels, or is one column.
    """
    runs: list[Codes] = []
    starts, cells = [], most_cells + 1
    for partner, (column, count) in enumerate(
        zip(panel.columns.tolist(), panel.levels.tolist(), strict=True)
    ):
        cells *= count
        if cells > most_cells:
            runs.append(codes[column])
            starts.append(partner)
            cells = count
        else:
            runs[-1] = runs[-1] * codes.dtype.type(count % 256) + codes[column]
    return np.array(runs), np.array([*starts, len(panel.columns)], np.int64)


@kernel
def count_fused(
    keys: Codes,
    key_starts: Integers,
    first_partners: Integers,
    fused: Codes,
    run_starts: Integers,
    levels: Integers,
    level_starts: Integers,
    weights: Floats,
    counts: Floats,
) -> None:
    """Add a tile's counts to `counts`. Runs that end before an anchor's first partner are left out.

    `weights` are (rows, parts), and each part goes to the key after that of the part before. With
    no parts, a row counts for one.
    """
    most_keys = 0
    for anchor in range(len(keys)):
        most_keys = max(most_keys, key_starts[anchor + 1] - key_starts[anchor])
    histogram = np.empty(most_keys * max(256, levels[0]))
    tallies = np.empty(len(histogram), np.uint32)
    for run in range(len(run_starts) - 1):
        cells = 1
        for partner in range(run_starts[run], run_starts[run + 1]):
            cells *= levels[partner]
        joint, stride = fused[run], np.uint64(cells)
        for anchor in range(len(keys)):
            if run_starts[run + 1] <= first_partners[anchor]:
                continue
            base = key_starts[anchor]
            key_count = key_starts[anchor + 1] - base
            for cell in range(key_count * cells):
                histogram[cell] = 0
            anchor_keys = keys[anchor]
            if not weights.shape[1]:
                for cell in range(key_count * cells):
                    tallies[cell] = 0
                for row in range(len(joint)):
                    tallies[anchor_keys[row] * stride + joint[row]] += np.uint32(1)
                for cell in range(key_count * cells):
                    histogram[cell] = tallies[cell]
            elif weights.shape[1] == 2:  # A residual and its variance share one look at the row.
                for row in range(len(joint)):
                    at = anchor_keys[row] * stride + joint[row]
                    histogram[at] += weights[row, 0]
                    histogram[at + stride] += weights[row, 1]
            else:
                for part in range(weights.shape[1]):
                    own = histogram[part * cells :]
                    for row in range(len(joint)):
                        own[anchor_keys[row] * stride + joint[row]] += weights[row, part]
            for key in range(key_count):
                # Peel the partners off, last first: each one's margin is its counts.
                rest, left, out = histogram[key * cells :], cells, counts[base + key]
                for partner in range(run_starts[run + 1] - 1, run_starts[run] - 1, -1):
                    count = levels[partner]
                    left //= count
                    for outer in range(left):
                        total = rest[outer * count]
                        out[partner] += total
                        for level in range(1, count):
                            value = rest[outer * count + level]
                            out[level_starts[level] + partner] += value
                            total += value
                        rest[outer] = total


@kernel
def count_listed(
    codes: Codes,
    start: int,
    classes: Codes,
    weights: Floats,
    tuples: Integers,
    shapes: Integers,
    table_starts: Integers,
    cells: Floats,
) -> None:
    """Add a batch, whose codes begin at `start`, to the table of each tuple of columns."""
    keys, tallies = np.empty(2048, np.uint32), np.empty(_COPIES * _FEW_CELLS, np.uint32)
    for index in range(len(tuples)):
        size = 1
        for levels in shapes[index]:
            size *= levels
        table = cells[table_starts[index] : table_starts[index] + size]
        # In a small table a row would wait for the last one's count, so rows take turns among copies of it.
        is_tallied = not weights.shape[1] and len(table) <= min(_FEW_CELLS, len(classes) // 16)
        for cell in range(_COPIES * len(table) * is_tallied):
            tallies[cell] = 0
        for first in range(0, len(classes), len(keys)):
            labels = classes[first : first + len(keys)]
            copy = np.uint32(len(table) * is_tallied)
            for row in range(len(labels)):
                keys[row] = labels[row] + (np.uint32(row) & np.uint32(_COPIES - 1)) * copy
            stride = np.uint32(shapes[index, -1])
            for member in range(tuples.shape[1] - 1, -1, -1):
                values = codes[tuples[index, member], start + first :]
                for row in range(len(labels)):
                    keys[row] += values[row] * stride
                stride = np.uint32(stride * shapes[index, member])
            if is_tallied:
                for row in range(len(labels)):
                    tallies[keys[row]] += np.uint32(1)
            elif not weights.shape[1]:
                for row in range(len(labels)):
                    table[keys[row]] += 1.0
            for part in range(weights.shape[1]):
                own, row_weights = table[part:], weights[first:]
                for row in range(len(labels)):
                    own[keys[row]] += row_weights[row, part]
        for turn in range(_COPIES * is_tallied):
            for cell in range(len(table)):
                table[cell] += tallies[np.uint64(turn * len(table) + cell)]


@instruction(types.int64)
def _matches(builder: Any, keys: Any, row: Any, key: Any) -> Any:
    return builder.ctpop(builder.bitcast(matching(builder, keys, row, key), row.type))


@tight_kernel
def count_matching(
    codes: Codes,
    start: int,
    classes: Codes,
    tuples: Integers,
    shapes: Integers,
    table_starts: Integers,
    keys: Codes,
    cells: Floats,
) -> None:
    """As `count_listed`, for small tables and no weights. `keys` holds some rows and `MATCHED` more."""
    step = len(keys) - MATCHED
    for index in range(len(tuples)):
        table = cells[table_starts[index] :]
        for first in range(0, len(classes), step):
            labels, size = classes[first : first + step], np.uint16(shapes[index, -1])
            for row in range(len(labels)):
                keys[row] = labels[row]
            for member in range(tuples.shape[1] - 1, -1, -1):
                values = codes[tuples[index, member], start + first :]
                for row in range(len(labels)):
                    keys[row] += values[row] * size
                size = np.uint16(size * shapes[index, member])
            for row in range(MATCHED):
                keys[np.uint64(len(labels) + row)] = size
            for cell in range(size):
                count = 0
                for row in range(0, len(labels), MATCHED):
                    count += _matches(keys, row, cell)
                table[cell] += count
