"""Screen tables of residuals for a departure from additivity. This is the score test on binned columns.

A table's last axis holds *parts*, and `means` (parts, 2 x outputs) turns them into each cell's sum of
residuals and its variance. A part is a class of rows with like residuals, or one of those sums itself.

Each lane has one partner's table, padded with empty cells. Of its three axes a pair lacks the first.
"""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.special import ndtri_exp

from interplay._arrays import Floats, Integers
from interplay._engine.vectors import (
    LANES,
    ROUGHNESS,
    Lanes,
    Singles,
    above,
    aligned,
    first,
    lanes,
    larger,
    load,
    log,
    quotient,
    reaching,
    rough_inverse,
    smaller,
    store,
)
from interplay._jit import inlined, subroutine, tight_kernel
from interplay._stats.tables import Tables

Shape: TypeAlias = tuple[int, int, int]

_SWEEPS = 2
_EMPTY = 1e-12  # A cell with less variance than this holds no rows. A row has about one.
# The error rate's shares: all ordered columns as trends, each of two alone as a trend, and the cells.
_TREND, _ONE_TREND, _CELLS = 0.5, 0.1, 0.3
# A table's resolutions: its cells, and trends along all ordered axes, the anchor's, or the partner's.
_BY_CELLS, _BY_ALL, _BY_ANCHOR, _BY_PARTNER, _RESOLUTIONS = range(5)
_PARTNER = 1 << 2  # in a set of axes


class Departures(NamedTuple):
    significance: Floats  # minus the logarithm of p
    statistic: Floats  # of the resolution that gave it
    df: Floats


class Screen(NamedTuple):
    means: Floats
    trends: Floats  # each column's mid-ranks, end to end; zeros for a nominal one
    starts: Integers  # of each column in `trends`
    usable: Integers  # each column's levels, less a dropped missing one
    are_sums: bool = False  # If the parts are, `means` is diagonal, and an output needs only two of them.

    def of_tables(self, tables: Tables, tuples: Integers) -> Departures:
        found = np.empty((len(tuples), 4))
        counts = np.zeros(len(tables.cells) + LANES, np.float32)
        counts[: len(tables.cells)] = tables.cells
        levels = int(tables.shapes[:, -2].max(initial=1))
        work = workspace(int(tables.sizes.max(initial=1)) // len(self.means), levels)
        layout = np.arange(levels) * len(self.means), np.zeros(levels, np.int64)
        _screen_tables(counts, *tables[1:], np.ascontiguousarray(tuples), *layout, self, work, found)
        return Departures(*found.T[1:])


class Anchored(NamedTuple):
    """The tables of one anchor with some partners."""

    counts: Singles
    anchor: Integers  # its columns
    inner_levels: int  # of its last column, with any that is dropped
    row_stride: int  # from one of its levels to the next, in `counts`
    part_stride: int
    partners: Integers
    level_starts: Integers  # of the first partner's levels, which the others' follow
    widths: Integers  # for each level, the partners that can use it
    may_be_ordered: bool  # whether any of them is


def workspace(cells: int, levels: int) -> Singles:
    """For tables of up to so many cells, and partners of up to so many levels."""
    return aligned((5 * cells + levels + 2 * _RESOLUTIONS) * LANES)


def least_square(bar: float) -> float:
    """Of a normal deviate whose significance reaches `bar`, less an allowance for rounding."""
    return 0.99 * float(ndtri_exp(-bar)) ** 2 if bar > 1 else -math.inf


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
def _could_pass(statistic: Lanes, df: Lanes, least: float) -> int:
    """A bit for each lane. The square of the deviate in `_significance` is at most this."""
    below = larger((df - 1) * above(df, 1.5), 1e-6)
    ratio = larger(statistic / below, 1)
    return int(reaching(below * (ratio - 1 - log(ratio)), least))


@subroutine
def _fill(tables: Anchored, at: int, shape: Shape, screen: Screen, output: int, work: Singles) -> None:
    """Write each cell's residuals, and after all of those their variances."""
    counts, _, inner_levels, row_stride, part_stride, _, level_starts, widths, _ = tables
    means, size = screen.means, shape[0] * shape[1] * shape[2] * LANES
    cell, outputs = 0, means.shape[1] // 2
    start, parts, step = (output, 2, outputs) if screen.are_sums else (0, len(means), 1)
    for outer in range(shape[0]):
        for inner in range(shape[1]):
            row = (outer * inner_levels + inner) * row_stride + at
            for level in range(shape[2]):
                residual = variance = lanes(0)
                for turn in range(parts):
                    part = start + turn * step
                    own = load(counts, row + level_starts[level] + part * part_stride, widths[level] - at)
                    residual += own * means[part, output]
                    variance += own * means[part, outputs + output]
                store(work, cell, residual)
                store(work, size + cell, variance)
                cell += LANES


@inlined
def _centre(values: Singles, variances: Singles, shape: Shape, axis: int, are_sums: bool) -> None:
    """Take out the mean along one axis, of `values` that are sums over cells, or else of plain values."""
    stride = LANES * (shape[2] if axis < 2 else 1) * (shape[1] if axis < 1 else 1)
    period, size, outer = stride * shape[axis], shape[0] * shape[1] * shape[2] * LANES, 0
    while outer < size:
        for start in range(outer, outer + stride, LANES):
            total, weight = lanes(0), lanes(_EMPTY)
            for level in range(shape[axis]):
                value, variance = (
                    load(values, start + level * stride),
                    load(variances, start + level * stride),
                )
                total += value if are_sums else value * variance
                weight += variance
            mean = quotient(total, weight)
            for level in range(shape[axis]):
                cell = start + level * stride
                store(values, cell, load(values, cell) - (mean * load(variances, cell) if are_sums else mean))
        outer += period


@inlined
def _cell_statistic(work: Singles, shape: Shape, order: int) -> tuple[Lanes, Lanes]:
    """Pearson's, once the lower terms are swept out in place; and the occupied cells."""
    size, statistic, occupied = shape[0] * shape[1] * shape[2] * LANES, lanes(0), lanes(0)
    variances = work[size:]
    for _ in range(_SWEEPS):
        for axis in range(3 - order, 3):
            _centre(work, variances, shape, axis, True)
    for cell in range(0, size, LANES):
        residual, variance = load(work, cell), load(variances, cell)
        statistic += quotient(residual, variance + _EMPTY) * residual
        occupied += above(variance, _EMPTY)
    return statistic, occupied


@inlined
def _cell_df(shape: Shape, order: int, levels: Lanes, occupied: Lanes) -> Lanes:
    cells = larger(levels * (shape[0] * shape[1]), 1)
    df = thinned = (levels - 1) * ((shape[0] - (order > 2)) * (shape[1] - (order > 1)))
    if reaching(cells - occupied, 1):
        share = occupied / cells
        for _ in range(order):
            thinned *= share
    return larger(larger(df - (cells - occupied), thinned), smaller(df, 1))


@subroutine
def _trend_statistic(
    work: Singles, shape: Shape, order: int, levels: Lanes, axes: int, trends: Any, own_trends: Singles
) -> Any:
    """For the product of the trends along `axes`, with a slope at each level of the others; and its df."""
    size = shape[0] * shape[1] * shape[2] * LANES
    variances, product, slopes, spreads = work[size:], work[2 * size :], work[3 * size :], work[4 * size :]
    cell = 0
    for outer in range(shape[0]):
        for inner in range(shape[1]):
            value = lanes((trends[0][outer] if axes & 1 else 1.0) * (trends[1][inner] if axes & 2 else 1.0))
            for level in range(shape[2]):
                store(product, cell, value * load(own_trends, level * LANES) if axes & _PARTNER else value)
                cell += LANES
    for _ in range(_SWEEPS):
        for axis in range(3):
            if axes >> axis & 1:
                _centre(product, variances, shape, axis, False)
    # How far the next level along each axis lies among the slopes.
    by_level = 0 if axes & _PARTNER else LANES
    by_inner = 0 if axes & 2 else max(by_level * shape[2], LANES)
    by_outer = 0 if axes & 1 else max(by_inner * shape[1], by_level * shape[2], LANES)
    groups = max(by_outer * shape[0], by_inner * shape[1], by_level * shape[2], LANES)
    for group in range(0, groups, LANES):
        store(slopes, group, lanes(0))
        store(spreads, group, lanes(0))
    cell = 0
    for outer in range(shape[0]):
        for inner in range(shape[1]):
            for level in range(shape[2]):
                group, value = outer * by_outer + inner * by_inner + level * by_level, load(product, cell)
                store(slopes, group, load(slopes, group) + load(work, cell) * value)
                store(spreads, group, load(spreads, group) + load(variances, cell) * value * value)
                cell += LANES
    statistic, slope, spread = lanes(0), lanes(0), lanes(_EMPTY)
    for group in range(0, groups, LANES):
        statistic += load(slopes, group) / (load(spreads, group) + _EMPTY) * load(slopes, group)
        slope, spread = slope + load(slopes, group), spread + load(spreads, group)
    df = lanes(1) if axes & _PARTNER else levels - 1
    for axis in range(3 - order, 2):
        df *= 1 if axes >> axis & 1 else shape[axis] - 1
    return statistic - slope / spread * slope if groups > LANES else statistic, df


@inlined
def _is_ordered(screen: Screen, column: int) -> bool:
    return bool(screen.usable[column] > 2 and screen.trends[screen.starts[column] + 1] > 0)


@subroutine
def _judge(figures: Singles, place: int, order: int, of_anchor: int, is_ordered: bool, found: Floats) -> None:
    """Write one lane's best resolution: its significance, statistic and df."""
    found[1] = -1.0
    for turn in range(_RESOLUTIONS):
        resolution, share = turn, _ONE_TREND
        if turn == _BY_CELLS:
            share = _CELLS if of_anchor or is_ordered else 1.0
        elif turn == _BY_ALL and (of_anchor or is_ordered):
            resolution, share = _BY_ALL if is_ordered else _BY_ANCHOR, _TREND
        elif not (order == 2 and of_anchor and is_ordered and found[1] >= 0.7):
            break  # A weak table is not worth the single trends.
        statistic = np.float64(figures[2 * resolution * LANES + place])
        df = np.float64(figures[(2 * resolution + 1) * LANES + place])
        significance = _with_share(_significance(statistic, df), share)
        if significance > found[1]:
            found[1], found[2], found[3] = significance, max(statistic, 0.0), df


@inlined
def _shape(tables: Anchored, at: int, usable: Integers) -> tuple[Shape, Lanes]:
    """That holds the tables of a lane of partners, and each partner's levels."""
    anchor, widths, levels, most = tables.anchor, tables.widths, lanes(0), 0
    while most < len(widths) and widths[most] > at:
        levels, most = levels + first(widths[most] - at), most + 1
    outer, inner = usable[anchor[0]] if len(anchor) > 1 else 1, usable[anchor[-1]] if len(anchor) else 1
    return (outer, inner, most), levels


@inlined
def _rough_statistic(
    parts: Singles, layout: Any, weights: Any, shape: Shape, is_triple: bool, means: Singles
) -> tuple[Lanes, Lanes]:
    """What the first sweep of the anchor's axes leaves of `_cell_statistic`, and the occupied cells.

    The tables lie in two `parts`, whose `weights` give a cell's residuals and then its variance.
    """
    at, level_starts, widths, outer_stride, inner_stride, part_stride = layout
    # The axis that is swept first runs fastest.
    slow, fast = (shape[0], outer_stride), (shape[1], inner_stride)
    if is_triple:
        slow, fast = fast, slow
    squares = swept = occupied = lanes(0)
    for level in range(shape[2]):
        start, count = level_starts[np.uint64(level)] + at, widths[np.uint64(level)] - at
        for one in range(slow[0]):
            total, weight = lanes(0), lanes(_EMPTY)
            for other in range(fast[0]):
                cell = start + one * slow[1] + other * fast[1]
                own, more = load(parts, cell, count), load(parts, cell + part_stride, count)
                residual, variance = (
                    own * weights[0] + more * weights[1],
                    own * weights[2] + more * weights[3],
                )
                squares += residual * rough_inverse(variance + _EMPTY) * residual
                total, weight, occupied = (
                    total + residual,
                    weight + variance,
                    occupied + above(variance, _EMPTY),
                )
            mean = total * rough_inverse(weight)
            store(means, one * LANES, mean)
            swept += mean * total
        for other in range(fast[0] * is_triple):
            total, weight = lanes(0), lanes(_EMPTY)
            for one in range(slow[0]):
                cell = start + one * slow[1] + other * fast[1]
                own, more = load(parts, cell, count), load(parts, cell + part_stride, count)
                variance = own * weights[2] + more * weights[3]
                total += own * weights[0] + more * weights[1] - load(means, one * LANES) * variance
                weight += variance
            swept += total * rough_inverse(weight) * total
    return squares * (1 + ROUGHNESS) - swept, occupied


@inlined
def could_depart(
    tables: Anchored, at: int, screen: Screen, least: float, work: Singles, spare: Integers
) -> int:
    """A bit for each of a lane of partners, set unless a cheap bound rules it out. That serves for no trends.

    `spare` has two integers for each level.
    """
    means, anchor, part_stride = screen.means, tables.anchor, tables.part_stride
    if tables.may_be_ordered:
        is_ordered = _is_ordered(screen, anchor[0]) or _is_ordered(screen, anchor[-1])
        for partner in tables.partners[at : at + LANES]:
            is_ordered |= _is_ordered(screen, partner)
        if is_ordered:
            return -1
    shape, levels = _shape(tables, at, screen.usable)
    size, outputs = shape[0] * shape[1] * shape[2] * LANES, means.shape[1] // 2
    statistic, df, strides = lanes(0), lanes(0), (tables.inner_levels * tables.row_stride, tables.row_stride)
    for output in range(outputs):
        if screen.are_sums or len(means) == 2:
            one, other = (output, outputs + output) if screen.are_sums else (0, 1)
            parts = tables.counts[one * part_stride :]
            layout = (
                at,
                tables.level_starts,
                tables.widths,
                strides[0],
                strides[1],
                (other - one) * part_stride,
            )
            of_one, of_other, variance = means[one], means[other], outputs + output
            weights = (
                lanes(of_one[output]),
                lanes(of_other[output]),
                lanes(of_one[variance]),
                lanes(of_other[variance]),
            )
        else:
            _fill(tables, at, shape, screen, output, work)
            for level in range(shape[2]):
                spare[level], spare[shape[2] + level] = level * LANES, LANES
            parts, weights = work, (lanes(1), lanes(0), lanes(0), lanes(1))
            layout = 0, spare, spare[shape[2] :], shape[1] * shape[2] * LANES, shape[2] * LANES, size
        own, occupied = _rough_statistic(parts, layout, weights, shape, len(anchor) > 1, work[2 * size :])
        statistic, df = statistic + own, df + _cell_df(shape, len(anchor) + 1, levels, occupied)
    # As in `_could_pass`, with the logarithm of a ratio taken as 2 (ratio - 1) / (ratio + 1), which is less.
    statistic, df = statistic * _free(outputs), df * _free(outputs)
    below = (df - 1) * above(df, 1.5)
    excess = larger(statistic - below, 0)
    passing = reaching(excess * excess - (larger(statistic, 0) + below + _EMPTY) * least, 0)
    return _could_pass(statistic, df, least) if passing else 0


@inlined
def _free(outputs: int) -> float:
    """The classes' residuals add up to zero, so one of them tells nothing new."""
    return (outputs - 1) / outputs if outputs > 1 else 1.0


@subroutine
def screen_lane(
    tables: Anchored,
    at: int,
    wanted: int,
    screen: Screen,
    bar: float,
    least: float,
    work: Singles,
    found: Floats,
) -> int:
    """Of a lane of partners, count and write those that reach `bar`: their place, and `Departures`.

    `wanted` has a bit for each that is to be screened, and `least` is the bar's `least_square`.
    """
    means, all_trends, starts, usable, _ = screen
    anchor, partners, widths = tables.anchor, tables.partners, tables.widths
    order, outputs, count = len(anchor) + 1, means.shape[1] // 2, 0
    outer, inner = (anchor[0], anchor[-1]) if order > 1 else (partners[0], partners[0])
    trends = all_trends[starts[outer] :], all_trends[starts[inner] :]
    of_anchor = (order > 2 and _is_ordered(screen, outer)) + 2 * (order > 1 and _is_ordered(screen, inner))
    figures, own_trends = work, work[2 * _RESOLUTIONS * LANES :]
    cells, free = own_trends[len(widths) * LANES :], _free(outputs)
    shape, levels = _shape(tables, at, usable)
    size, ordered = min(len(partners) - at, LANES), 0
    for place in range(size if tables.may_be_ordered else 0):
        ordered |= _is_ordered(screen, partners[at + place]) << place
    for level in range(shape[2] if ordered else 0):
        store(own_trends, level * LANES, lanes(0))
        for place in range(min(size, widths[level] - at)):
            own_trends[level * LANES + place] = all_trends[starts[partners[at + place]] + level]
    needed = 1 << _BY_CELLS | (ordered > 0) << _BY_ALL
    needed |= (of_anchor > 0 and (order == 2 or wanted & ~ordered > 0)) << _BY_ANCHOR
    needed |= (of_anchor > 0 and order == 2 and ordered > 0) << _BY_PARTNER
    passing = wanted * (least < 0)
    for output in range(outputs):
        _fill(tables, at, shape, screen, output, cells)
        for resolution in range(_RESOLUTIONS):
            if not needed >> resolution & 1:
                continue
            if resolution == _BY_CELLS:
                statistic, occupied = _cell_statistic(cells, shape, order)
                df = _cell_df(shape, order, levels, occupied)
            else:
                axes = of_anchor * (resolution != _BY_PARTNER) + _PARTNER * (resolution != _BY_ANCHOR)
                statistic, df = _trend_statistic(cells, shape, order, levels, axes, trends, own_trends)
            statistic, df, slot = statistic * free, df * free, 2 * resolution * LANES
            if output:
                statistic, df = statistic + load(figures, slot), df + load(figures, slot + LANES)
            store(figures, slot, statistic)
            store(figures, slot + LANES, df)
            if output == outputs - 1:
                passing |= wanted & _could_pass(statistic, df, least)
    for place in range(size if passing else 0):
        if passing >> place & 1:
            found[count, 0] = at + place
            _judge(figures, place, order, of_anchor, ordered >> place & 1 > 0, found[count])
            count += found[count, 1] >= bar
    return count


@tight_kernel
def _screen_tables(
    counts: Singles,
    table_starts: Integers,
    shapes: Integers,
    tuples: Integers,
    level_starts: Integers,
    widths: Integers,
    screen: Screen,
    work: Singles,
    found: Floats,
) -> None:
    order = tuples.shape[1]
    for index in range(len(tuples)):
        anchor, partner, shape = tuples[index, : order - 1], tuples[index, order - 1 :], shapes[index]
        for level in range(len(widths)):
            widths[level] = level < screen.usable[partner[0]]
        inner_levels, row_stride = shape[max(order - 2, 0)], shape[order - 1] * shape[order]
        own = counts[table_starts[index] :]
        tables = Anchored(own, anchor, inner_levels, row_stride, 1, partner, level_starts, widths, True)
        screen_lane(tables, 0, 1, screen, -math.inf, -math.inf, work, found[index:])
