"""The counting kernel for many levels and for weights: histograms of several partners fused into one code."""

import numpy as np

from interplay._arrays import Codes, Counts, Floats, Integers
from interplay._jit import kernel, tight_kernel


def fusion_starts(levels: Integers, most_cells: int) -> Integers:
    """Cut partners into runs whose joint levels number at most `most_cells`, or that are one column."""
    starts, cells = [], most_cells + 1
    for partner, count in enumerate(levels.tolist()):
        cells *= count
        if cells > most_cells:
            starts.append(partner)
            cells = count
    return np.array([*starts, len(levels)], np.int64)


@tight_kernel
def fuse(
    codes: Codes, start: int, columns: Integers, levels: Integers, run_starts: Integers, fused: Codes
) -> None:
    """Write each run of `columns` as one mixed-radix code, into zeroed `fused` (runs, rows)."""
    for run in range(len(run_starts) - 1):
        joint = fused[run]
        for member in range(run_starts[run], run_starts[run + 1]):
            values = codes[columns[member], start:]
            count = np.uint32(levels[member])
            for row in range(len(joint)):
                joint[row] = joint[row] * count + values[row]


@tight_kernel
def write_keys(codes: Codes, start: int, columns: Integers, strata: Codes, count: int, keys: Codes) -> None:
    """For each of `columns` and each row: level x `count` + stratum."""
    radix = np.uint32(count)
    for index in range(len(columns)):
        values, joint = codes[columns[index], start:], keys[index]
        for row in range(len(joint)):
            joint[row] = values[row] * radix + strata[row]


@kernel
def count_fused(
    keys: Codes,
    key_starts: Integers,
    first_partners: Integers,
    fused: Codes,
    run_starts: Integers,
    levels: Integers,
    level_starts: Integers,
    weights: Floats | None,
    counts: Counts,
) -> None:
    """Add a tile's counts to `counts`. Runs that end before an anchor's first partner are left out.

    `weights` are (rows, parts), and each part goes to the key after that of the part before.
    """
    most_keys = 0
    for anchor in range(len(keys)):
        most_keys = max(most_keys, key_starts[anchor + 1] - key_starts[anchor])
    histogram = np.empty(most_keys * max(256, levels[0]), counts.dtype)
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
            if weights is None:
                for row in range(len(joint)):
                    histogram[anchor_keys[row] * stride + joint[row]] += np.uint32(1)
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
    weights: Floats | None,
    tuples: Integers,
    shapes: Integers,
    table_starts: Integers,
    cells: Floats,
) -> None:
    """Add a batch, whose codes begin at `start`, to the table of each tuple of columns."""
    keys = np.empty(2048, np.uint32)
    for index in range(len(tuples)):
        table = cells[table_starts[index] :]
        for first in range(0, len(classes), len(keys)):
            labels = classes[first : first + len(keys)]
            for row in range(len(labels)):
                keys[row] = labels[row]
            stride = np.uint32(shapes[index, -1])
            for member in range(tuples.shape[1] - 1, -1, -1):
                values = codes[tuples[index, member], start + first :]
                for row in range(len(labels)):
                    keys[row] += values[row] * stride
                stride = np.uint32(stride * shapes[index, member])
            if weights is None:
                for row in range(len(labels)):
                    table[keys[row]] += 1.0
            else:
                for part in range(weights.shape[1]):
                    own, row_weights = table[part:], weights[first:]
                    for row in range(len(labels)):
                        own[keys[row]] += row_weights[row, part]
