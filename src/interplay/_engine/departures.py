"""Screen tables of residuals for a departure from additivity. This is the score test on binned columns.

A table's last axis holds *parts*, and `means` (parts, 2 x outputs) turns them into each cell's sum of
residuals and its variance. A part is a class of rows with like residuals, or one of those sums itself.
"""

import math
from typing import NamedTuple

import numpy as np

from interplay._arrays import Counts, Flags, Floats, Integers
from interplay._engine.tile import Tile
from interplay._jit import inlined, kernel, subroutine
from interplay._stats.tables import Tables

_SWEEPS = 2
_EMPTY = 1e-12  # A cell with less variance than this holds no rows. A row has about one.
# The error rate's shares: all ordered columns as trends, each of two alone as a trend, and the cells.
_TREND, _ONE_TREND, _CELLS = 0.5, 0.1, 0.3
# What is summed for all of an anchor's partners at once.
_BOUND, _EMPTIES, _RESIDUAL, _VARIANCE, _CELL_RESIDUAL, _CELL_VARIANCE = range(6)


class Departures(NamedTuple):
    significance: Floats  # minus the logarithm of p
    statistic: Floats  # of the resolution that gave it
    df: Floats


class Screen(NamedTuple):
    means: Floats
    trends: Floats  # each column's mid-ranks, end to end; zeros for a nominal one
    starts: Integers  # of each column in `trends`
    usable: Integers  # each column's levels, less a dropped missing one

    def of_tables(self, tables: Tables, tuples: Integers) -> Departures:
        found = np.empty((len(tuples), 3))
        counts = tables.cells.astype(np.float64, copy=False)  # Each other type would be compiled anew.
        _screen_tables(counts, *tables[1:], np.ascontiguousarray(tuples), *self, found)  # type: ignore[arg-type]
        return Departures(*found.T)

    def of_tile(self, tile: Tile, bar: float) -> tuple[Integers, Departures]:
        """The slots whose significance reaches `bar`."""
        strip, panel, counts = tile
        most = len(strip.places) * len(panel.columns)
        slots, found = np.empty(most, np.int64), np.empty((most, 3))
        anchors = strip.starts, strip.usable, strip.columns, tile.first_partners
        partners = panel.columns, panel.level_starts, panel.usable_widths
        count = _screen_tile(counts, *anchors, *partners, *self, bar, slots, found)  # type: ignore[arg-type]
        return slots[:count], Departures(*found[:count].T)


@subroutine
def _significance(statistic: float, df: float) -> float:
    """Minus the logarithm of a chi-square's tail, by Peizer and Pratt's normal deviate."""
    if df < 0.5 or statistic <= 0:
        return 0.0
    if df < 1.5:
        deviate, sides = math.sqrt(statistic), 2.0
    else:
        excess = statistic - (df - 1)
        spread = math.sqrt(max(excess - (df - 1) * math.log1p(excess / (df - 1)), 0.0))
        slope = spread / abs(excess) if abs(excess) > 1e-4 * df else 1 / math.sqrt(2 * df - 2)
        deviate, sides = (excess - 1 / 3 - 0.08 / df) * slope, 1.0
    if deviate > 30:
        return deviate * deviate / 2 + math.log(deviate * math.sqrt(2 * math.pi) / sides)
    return -math.log(sides * math.erfc(deviate / math.sqrt(2)) / 2)


@subroutine
def _with_share(significance: float, share: float) -> float:
    """By Sidak's rule, for a test that has only a share of the error rate."""
    if significance > 30:
        return significance + math.log(share)
    return -math.log(-math.expm1(math.log1p(-math.exp(-significance)) / share))


@subroutine
def _centre(values: Floats, variances: Floats, cells: int, levels: int, stride: int, sums: bool) -> None:
    """Take out the mean along one axis, of `values` that are sums over cells, or else of plain values."""
    for outer in range(0, cells, levels * stride):
        for first in range(outer, outer + stride):
            total, weight = 0.0, _EMPTY
            for level in range(levels):
                cell = np.uint64(first + level * stride)
                total += values[cell] if sums else values[cell] * variances[cell]
                weight += variances[cell]
            mean = total / weight
            for level in range(levels):
                cell = np.uint64(first + level * stride)
                values[cell] -= mean * variances[cell] if sums else mean


@inlined
def _stride(shape: Integers, axis: int) -> int:
    stride = 1
    for later in range(axis + 1, len(shape)):
        stride *= shape[later]
    return stride


@subroutine
def _cell_statistic(residuals: Floats, variances: Floats, shape: Integers, cells: int) -> tuple[float, float]:
    """Pearson's statistic, once the lower terms are swept out of `residuals`, in place."""
    for _ in range(_SWEEPS if len(shape) > 1 else 1):
        for axis in range(len(shape)):
            _centre(residuals, variances, cells, shape[axis], _stride(shape, axis), True)
    statistic, df, empty = 0.0, 1.0, 0
    for cell in range(cells):
        statistic += residuals[cell] ** 2 / (variances[cell] + _EMPTY)
        empty += variances[cell] <= _EMPTY
    for levels in shape:
        df *= levels - 1
    return statistic, max(df - empty, df * (1 - empty / cells) ** len(shape), min(df, 1.0))


@subroutine
def _trend_statistic(
    residuals: Floats, variances: Floats, shape: Integers, cells: int, trends: Floats, axes: int, work: Floats
) -> tuple[float, float]:
    """For the product of the trends along `axes`, a bit mask, with a slope at each level of the others."""
    product, slopes, spreads = work[0], work[1], work[2]
    size, groups, df = 1, 1, 1.0
    product[0], work[3, 0] = 1.0, 0.0
    for axis in range(len(shape)):
        levels, is_trend = shape[axis], axes >> axis & 1
        for before in range(size - 1, -1, -1):
            value, group = product[before], work[3, before]
            for level in range(levels):
                product[before * levels + level] = value * trends[axis, level] if is_trend else value
                work[3, before * levels + level] = group if is_trend else group * levels + level
        size *= levels
        if not is_trend:
            groups, df = groups * levels, df * (levels - 1)
    for _ in range(_SWEEPS):
        for axis in range(len(shape)):
            if axes >> axis & 1:
                _centre(product, variances, cells, shape[axis], _stride(shape, axis), False)
    for group in range(groups):
        slopes[group] = spreads[group] = 0.0
    for cell in range(cells):
        slot = np.uint64(work[3, cell])
        slopes[slot] += residuals[cell] * product[cell]
        spreads[slot] += variances[cell] * product[cell] ** 2
    statistic, slope, spread = 0.0, 0.0, _EMPTY
    for group in range(groups):
        statistic += slopes[group] ** 2 / (spreads[group] + _EMPTY)
        slope, spread = slope + slopes[group], spread + spreads[group]
    return statistic - (slope * slope / spread if groups > 1 else 0.0), df


@subroutine
def _screen_table(
    sums: Floats, shape: Integers, cells: int, trends: Floats, work: Floats, found: Floats
) -> None:
    """`sums` has each output's residuals, then their variances. Write the best resolution to `found`."""
    outputs, ordered = len(sums) // 2, 0
    # The classes' residuals add up to zero, so one of them tells nothing new.
    free = (outputs - 1) / outputs if outputs > 1 else 1.0
    for axis in range(len(shape)):
        ordered |= (shape[axis] > 2 and trends[axis, 1] > 0) << axis
    found[0] = -1.0
    for turn in range(4):
        axes, share = (0, _CELLS if ordered else 1.0) if turn == 0 else (ordered, _TREND)
        if turn > 1:
            axes, share = turn - 1, _ONE_TREND
        # A weak table is not worth the single trends.
        if turn and (not ordered or (turn > 1 and (len(shape) != 2 or ordered != 3 or found[0] < 0.7))):
            break
        statistic = df = 0.0
        for output in range(outputs):
            residuals, variances = sums[output], sums[outputs + output]
            if turn:
                own = _trend_statistic(residuals, variances, shape, cells, trends, axes, work)
            else:
                own = _cell_statistic(residuals, variances, shape, cells)
            statistic, df = statistic + free * own[0], df + free * own[1]
        significance = _with_share(_significance(statistic, df), share)
        if significance > found[0]:
            found[0], found[1], found[2] = significance, max(statistic, 0.0), df


@inlined
def _set_axis(
    axis: int, column: int, trends: Floats, starts: Integers, usable: Integers, shape: Integers, own: Floats
) -> None:
    shape[axis] = usable[column]
    for level in range(usable[column]):
        own[axis, level] = trends[starts[column] + level]


@kernel
def _screen_tables(
    counts: Floats,
    table_starts: Integers,
    shapes: Integers,
    tuples: Integers,
    means: Floats,
    trends: Floats,
    starts: Integers,
    usable: Integers,
    found: Floats,
) -> None:
    order, most = tuples.shape[1], 2
    for index in range(len(tuples)):
        most = max(most, (table_starts[index + 1] - table_starts[index]) // len(means))
    sums, work = np.empty((means.shape[1], most)), np.empty((4, most))
    shape, own_trends = np.empty(order, np.int64), np.zeros((order, most))
    for index in range(len(tuples)):
        for axis in range(order):
            _set_axis(axis, tuples[index, axis], trends, starts, usable, shape, own_trends)
        cells = 0
        for source in range((table_starts[index + 1] - table_starts[index]) // len(means)):
            rest, is_usable = source, True
            for axis in range(order - 1, -1, -1):
                is_usable &= rest % shapes[index, axis] < shape[axis]
                rest //= shapes[index, axis]
            if is_usable:
                for total in range(len(sums)):
                    sums[total, cells] = 0.0
                    for part in range(len(means)):
                        at = table_starts[index] + source * len(means) + part
                        sums[total, cells] += counts[at] * means[part, total]
                cells += 1
        _screen_table(sums, shape, cells, own_trends, work, found[index])


@inlined
def _add_cells(residuals: Floats, variances: Floats, start: int, lanes: Floats) -> None:
    """A loop for each sum, since the compiler vectorises none that writes to many arrays."""
    bounds, empty = lanes[_BOUND, start:], lanes[_EMPTIES, start:]
    residual, variance = lanes[_RESIDUAL, start:], lanes[_VARIANCE, start:]
    for lane in range(len(residuals)):
        bounds[lane] += residuals[lane] ** 2 / (variances[lane] + _EMPTY)
        residual[lane] += residuals[lane]
    for lane in range(len(residuals)):
        empty[lane] += 1.0 if variances[lane] <= _EMPTY else 0.0
        variance[lane] += variances[lane]


@subroutine
def _add_bounds(
    counts: Counts,
    key: int,
    start: int,
    means: Floats,
    level_starts: Integers,
    widths: Integers,
    lanes: Floats,
) -> None:
    """Add to each partner's lane, from `start`, Pearson's statistic around the mean of one anchor level."""
    outputs, residuals, variances = means.shape[1] // 2, lanes[_CELL_RESIDUAL], lanes[_CELL_VARIANCE]
    bounds, residual, variance = lanes[_BOUND, start:], lanes[_RESIDUAL, start:], lanes[_VARIANCE, start:]
    for output in range(outputs):
        for lane in range(len(bounds)):
            residual[lane], variance[lane] = 0.0, _EMPTY
        for level in range(len(widths)):
            at, width = level_starts[level] + start, max(widths[level] - start, 0)
            first, second = counts[key, at:], counts[key + 1, at:]
            r0, r1 = means[0, output], means[1, output]
            v0, v1 = means[0, outputs + output], means[1, outputs + output]
            for lane in range(width):
                residuals[lane] = r0 * first[lane] + r1 * second[lane]
                variances[lane] = v0 * first[lane] + v1 * second[lane]
            for part in range(2, len(means)):
                source, r, v = counts[key + part, at:], means[part, output], means[part, outputs + output]
                for lane in range(width if r or v else 0):
                    residuals[lane] += r * source[lane]
                    variances[lane] += v * source[lane]
            _add_cells(residuals[:width], variances, start, lanes)
        for lane in range(len(bounds)):
            bounds[lane] -= residual[lane] ** 2 / variance[lane]


@subroutine
def _gather(counts: Counts, key: int, position: int, means: Floats, sums: Floats, cell: int) -> None:
    for total in range(len(sums)):
        sums[total, cell] = 0.0
        for part in range(len(means)):
            sums[total, cell] += means[part, total] * counts[key + part, position]


@kernel
def _screen_tile(
    counts: Counts,
    anchor_starts: Integers,
    anchor_usable: Flags,
    anchors: Integers,
    first_partners: Integers,
    partners: Integers,
    level_starts: Integers,
    widths: Integers,
    means: Floats,
    trends: Floats,
    starts: Integers,
    usable: Integers,
    bar: float,
    slots: Integers,
    found: Floats,
) -> int:
    """A bound, taken for all partners at once, spares most tables of a wide scan their own sums."""
    order, most_levels, count = anchors.shape[1] + 1, 1, 0
    for anchor in range(len(anchors)):
        most_levels = max(most_levels, anchor_starts[anchor + 1] - anchor_starts[anchor])
    most = most_levels * len(widths)
    lanes, keys = np.empty((_CELL_VARIANCE + 1, len(partners))), np.empty(most_levels, np.int64)
    sums, work = np.empty((means.shape[1], most)), np.empty((4, most))
    shape, own_trends = np.empty(order, np.int64), np.zeros((order, most))
    short_df = short_bound = 0.0  # The latest bound to fall short, which settles most of the next ones.
    for anchor in range(len(anchors)):
        if first_partners[anchor] >= len(partners):
            continue
        for lane in range(len(partners)):
            lanes[_BOUND, lane] = lanes[_EMPTIES, lane] = 0.0
        rows, anchor_df, is_ordered = 0, 1.0, False
        for level in range(anchor_starts[anchor], anchor_starts[anchor + 1]):
            if anchor_usable[level]:
                keys[rows] = level * len(means)
                _add_bounds(counts, keys[rows], first_partners[anchor], means, level_starts, widths, lanes)
                rows += 1
        for axis in range(order - 1):
            _set_axis(axis, anchors[anchor, axis], trends, starts, usable, shape, own_trends)
            anchor_df *= shape[axis] - 1
            is_ordered |= shape[axis] > 2 and own_trends[axis, 1] > 0
        for lane in range(first_partners[anchor], len(partners)):
            bound, partner = lanes[_BOUND, lane], partners[lane]
            if bound < 2 * bar - 10:  # Short of even one degree of freedom's bar.
                continue
            has_trend = is_ordered or trends[starts[partner] + 1] > 0
            fewest = 1.0 if has_trend else max(anchor_df * (usable[partner] - 1) - lanes[_EMPTIES, lane], 1.0)
            if fewest == short_df and bound <= short_bound:
                continue
            if _significance(bound, fewest) < bar:
                short_df, short_bound = fewest, bound
                continue
            _set_axis(order - 1, partner, trends, starts, usable, shape, own_trends)
            levels = shape[order - 1]
            for row in range(rows):
                for level in range(levels):
                    _gather(counts, keys[row], level_starts[level] + lane, means, sums, row * levels + level)
            _screen_table(sums, shape, rows * levels, own_trends, work, found[count])
            if found[count, 0] >= bar:
                slots[count], count = anchor * len(partners) + lane, count + 1
    return count
