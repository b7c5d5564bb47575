"""The adjusted means of two columns, with their intervals: the plain data behind `plot_interaction`.

A mean is the final fit's, with the two columns set and the scores of all others at their average.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from interplay._arrays import Flags, Floats, Integers
from interplay._data.response import Response
from interplay._errors import InputError
from interplay._scan.adjusted.final import FinalFit
from interplay._scan.adjusted.fit import Fit
from interplay._scan.adjusted.means import Axis, Focus
from interplay._scan.adjusted.regression import Regression
from interplay._scan.adjusted.summaries import group_name, is_rate, quantity, ticks_of
from interplay._scan.adjusted.terms import Block, Factor, Predictor
from interplay._scan.adjusted.testing import along_steps
from interplay._stats.information import ratio
from interplay._threads import one_blas_thread

_MOST_LINES, _MOST_POINTS, _MOST_BINS = 5, 16, 40
_TAIL, _FEWEST_ROWS = 0.01, 5  # of a line's rows, left out at each end; and those that any mean needs
_ENOUGH_FOR_A_SANDWICH = 30
_INFLATION = 25  # of the means' variance, past which other columns cannot be held still while the pair moves
_MOST_RELEASED = 8


class Profile(NamedTuple):
    """The arrays are (groups, points). The points on the scale come first, and then one for each level."""

    across: str
    by: str
    measure: str  # such as "mean of price"
    scale: str  # on which main effects add up: "identity", "logit" or "log"
    groups: list[str]  # of `by`
    positions: Floats  # of the points on the scale of `across`
    edges: Floats  # (points on the scale, 2): the stretch that each stands for
    ticks: list[tuple[float, str]]  # for dates and times
    levels: list[str]
    means: Floats  # NaN where rows are too few
    low: Floats
    high: Floats
    rows: Floats
    is_whole: bool  # whether every group and level is shown
    released: list[str]  # the columns and terms that are not allowed for, since they move with the pair


class _Points(NamedTuple):
    """Some sets of a column's codes. Those of a number are its fine ones."""

    predictor: Predictor
    places: Integers  # each code's point, or -1
    size: int

    def codes(self, rows: slice) -> Integers:
        predictor = self.predictor
        if predictor.fine is not None and predictor.ordered:
            return self.places.take(predictor.fine.codes[rows])
        return self.places[predictor.table.column(predictor.at, rows)]

    def means(self, factor: Factor) -> Floats:
        """Of a factor's functions over each point's rows: (points, the factor's size)."""
        fine, shares = self.predictor.fine, self.predictor.shares
        table = np.ones((len(factor.shares), 1)) if factor.functions is None else factor.functions
        if factor.levels is not None:
            table = table * (factor.levels[:, None] == np.arange(factor.size))
        if fine is not None and self.predictor.ordered:
            shares, table = fine.weights, table if len(table) == len(fine.weights) else table[fine.parents]
        weights = (self.places == np.arange(self.size)[:, None]) * shares
        return ratio(weights @ table, weights.sum(axis=1, keepdims=True))


class Profiles:
    """Each passes over the rows when it is asked for."""

    def __init__(self, final: FinalFit) -> None:
        self.final, self._predictors, self._focuses = final, final.predictors, final.focuses

    def of_findings(self, pairs: Sequence[Sequence[str]]) -> list[Profile]:
        """Each is laid out to show the contrast that its sentence names."""
        fits, profiles = cache(self.final.fit), []
        with one_blas_thread():
            for a, b in (map(self._predictors.table.position, pair) for pair in pairs):
                focus = self._focuses[frozenset((a, b))]
                across, by = (a, b) if focus.moved == a else (b, a)
                if not self._predictors[across].ordered:
                    across, by = sorted((by, across), key=lambda at: -len(self._predictors[at].shares))
                profiles.append(self._profile(fits(focus.label), across, by, focus.label))
        return profiles

    def of_pair(self, a: str, b: str, label: int | None) -> Profile:
        """`label` is the place of the class whose probability is wanted."""
        across, by = map(self._predictors.table.position, (a, b))
        if across == by:
            raise InputError(f"An interaction needs two different columns, but {a!r} was given twice.")
        label = self.final.label(across, by) if label is None else label
        with one_blas_thread():
            return self._profile(self.final.fit(label), across, by, label)

    def _profile(self, fit: Fit, across: int, by: int, label: int) -> Profile:
        predictors, response = self._predictors, fit.regression.response
        if predictors[by].ordered and not predictors[across].ordered:
            across, by = by, across
        focus = self._focuses.get(frozenset((across, by))) or Focus(label, across, {})
        lines, groups, lacks_groups = _lines(predictors[by], focus, by)
        points, positions, edges, levels, lacks_levels = _points(predictors[across], focus, across)
        rows, counts = _counted(fit.regression, lines, points)
        shown = _is_shown(counts, len(positions))

        kept = [block for block in fit.blocks if not _holds_any(block, list(map(frozenset, focus.without)))]
        fit = fit.with_blocks([*kept, *self._lacking(kept, across, by, focus)])
        chosen = {by: lines, across: points}
        released = _released(fit, _design(fit, chosen)[shown], set(chosen))
        fit = fit.with_blocks([block for block in fit.blocks if not _holds_any(block, released)])
        design = _design(fit, chosen)
        shown[shown] = is_told = _is_told(fit, design[shown], set(chosen))

        if response.times is None:
            scores = design[shown] @ fit.coefficients[:, 0] + _average_offset(fit.regression)
        else:  # Hazards are known only beside one another.
            design = design - _average_row(fit)
            scores = design[shown] @ fit.coefficients[:, 0]
        if response.family.has_classes and label != response.event:
            scores = -scores
        counts[:, : len(positions)] = counts[:, : len(positions)].sum(axis=1, keepdims=True)
        reach = _reach(fit, design[shown], counts[shown] < _ENOUGH_FOR_A_SANDWICH)
        means = np.full((3, *shown.shape), np.nan)
        means[:, shown] = response.family.mean(np.array([scores, scores - reach, scores + reach]))
        means *= fit.regression.unit

        # The picture reaches no further than its means.
        along, apart = np.split(shown.any(axis=0), [len(positions)])
        along = (along.cumsum() > 0) & (along[::-1].cumsum()[::-1] > 0)
        used = np.append(along, apart)
        names = [
            " \N{MULTIPLICATION SIGN} ".join(predictors[at].name for at in sorted(own)) for own in released
        ]
        return Profile(
            across=predictors[across].name,
            by=predictors[by].name,
            measure=_measure(response, label),
            scale=response.family.scale,
            groups=groups,
            positions=positions[along],
            edges=edges[along],
            ticks=ticks_of(predictors[across], positions[along]),
            levels=list(compress(levels, apart)),
            means=means[0][:, used],
            low=means[1][:, used],
            high=means[2][:, used],
            rows=rows[:, used],
            is_whole=not (lacks_groups or lacks_levels) and bool(is_told.all() and apart.all()),
            released=names + ["weaker findings"] * bool(focus.without),
        )

    def _lacking(self, kept: Sequence[Block], across: int, by: int, focus: Focus) -> list[Block]:
        """The pair's term and main effects, where the fit is without them."""
        predictors, present = self._predictors, {frozenset(block.columns) for block in kept}
        intervals = int(np.clip(self.final.regression.telling_rows ** (1 / 3) / 3, 1, 8))
        blocks = [predictors.main_effect(at, intervals) for at in (across, by) if {at} not in present]
        if {across, by} not in present:
            is_smooth = focus.degree and predictors[across].ordered
            columns = across, by
            blocks.append(
                predictors.smooth(columns, focus.degree) if is_smooth else predictors.cells(columns)
            )
        return blocks


def _measure(response: Response, label: int) -> str:
    if not response.family.has_classes:
        return "relative " * (response.times is not None) + quantity(response, label)
    event = response.labels[label]
    return f"chance of {event}" if event == response.name else f"chance that {response.name} is {event}"


def _chosen(axis: Axis, among: Sequence[int], named: Sequence[int], most: int) -> list[int]:
    """The groups that a sentence names, the ends of a scale, and then the commonest."""
    first = dict.fromkeys([*named, *axis.ascending[:1], *axis.ascending[-1:], *among])
    return sorted([group for group in first if group in among][:most], key=lambda at: axis.members[at][0])


def _nameable(axis: Axis) -> list[int]:
    gap = len(axis.predictor.shares) - 1 if axis.predictor.drops else None
    return [group for group in np.flatnonzero(axis.is_nameable).tolist() if axis.members[group][0] != gap]


def _no_points(predictor: Predictor) -> Integers:
    fine = predictor.fine
    return np.full(len(fine.weights if fine is not None and predictor.ordered else predictor.shares), -1)


def _lines(predictor: Predictor, focus: Focus, column: int) -> tuple[_Points, list[str], bool]:
    axis, places = Axis(predictor, focus.groups), _no_points(predictor)
    groups = _chosen(axis, _nameable(axis), focus.named.get(column, ()), _MOST_LINES)
    for place, group in enumerate(groups):
        codes = axis.codes(group)
        central = codes[axis.is_central.take(codes, mode="clip")]
        places[central if len(central) else codes] = place
    names = [group_name(axis, group) for group in groups]
    omits = len(groups) < axis.factor.size - predictor.drops
    return _Points(predictor, places, len(groups)), names, omits


def _points(
    predictor: Predictor, focus: Focus, column: int
) -> tuple[_Points, Floats, Floats, list[str], bool]:
    axis, places = Axis(predictor, focus.groups), _no_points(predictor)
    positions, edges = _bin(predictor, places) if predictor.ordered else (np.zeros(0), np.zeros((0, 2)))
    apart = [group for group in _nameable(axis) if not axis.on_scale[group]]
    groups = _chosen(axis, apart, focus.named.get(column, ()), _MOST_POINTS)
    for place, group in enumerate(groups, len(positions)):
        places[axis.codes(group)] = place
    names = [group_name(axis, group) for group in groups]
    omits = len(groups) < (~axis.on_scale).sum() - predictor.drops
    return _Points(predictor, places, len(positions) + len(groups)), positions, edges, names, omits


def _bin(predictor: Predictor, places: Integers) -> tuple[Floats, Floats]:
    """Fill in `places` for the values short of the far tails: a point each, or bins of a round width."""
    assert predictor.fine is not None
    shares = predictor.scale_shares
    below = np.cumsum(shares)
    tail = _TAIL if predictor.is_measured else 0
    # The tails are those of the rows beside the commonest value, which may be nearly all of them.
    tail *= 1 - shares.max()
    codes = np.flatnonzero((below > tail) & (below - shares < 1 - tail))
    values = predictor.fine.values[codes]
    if len(codes) <= _MOST_BINS:
        places[codes], width = (
            np.arange(len(codes)),
            np.diff(values).min(initial=np.inf if codes[1:].size else 1),
        )
        width = max(width, np.ptp(values) / (2 * _MOST_BINS))
        return values, values[:, None] + np.array([-width, width]) / 2
    least = np.ptp(values) / _MOST_BINS
    power = 10.0 ** math.floor(math.log10(least))
    width = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)
    starts, places[codes] = np.unique(np.floor((values / width).round(9)), return_inverse=True)
    positions = np.bincount(places[codes], shares[codes] * values) / np.bincount(places[codes], shares[codes])
    return positions, (starts[:, None] + np.array([0, 1])) * width


def _counted(regression: Regression, lines: _Points, points: _Points) -> tuple[Floats, Floats]:
    """Each cell's rows with their weights, and the rows that it has as evidence."""
    totals = np.zeros((2, lines.size * points.size))
    for span in regression.spans:
        line, point, weights = lines.codes(span), points.codes(span), regression.observed(span)[1]
        inside = (line >= 0) & (point >= 0)
        cells = (line * points.size + point)[inside]
        totals[0] += np.bincount(cells, weights[inside], totals.shape[1])
        totals[1] += np.bincount(cells, None if regression.is_sampled else weights[inside], totals.shape[1])
    rows, counts = totals.reshape(2, lines.size, points.size)
    return rows, counts


def _is_shown(counts: Floats, on_scale: int) -> Flags:
    """A line stops short of its own far tails, which may lie well inside those of the column."""
    shown, along = counts >= _FEWEST_ROWS, counts[:, :on_scale]
    below, total = along.cumsum(axis=1), along.sum(axis=1, keepdims=True)
    least = np.maximum(_TAIL * (total - along.max(axis=1, keepdims=True, initial=0)), _FEWEST_ROWS)
    shown[:, :on_scale] = (along > 0) & (below >= least) & (total - below + along >= least)
    return shown


def _average_row(fit: Fit) -> Floats:
    totals = sum(batch.design.pull_back(batch.weights[:, None]) for batch in fit.batches())
    return np.asarray(np.ravel(totals) / fit.regression.total)


def _design(fit: Fit, chosen: Mapping[int, _Points]) -> Floats:
    """The design's row for each line and point. A column outside the pair is averaged out."""
    (by, lines), (_, points) = chosen.items()
    design = np.tile(_average_row(fit), (lines.size, points.size, 1))
    for block, span in fit.spans.items():
        if chosen.keys() & set(block.columns):
            product = np.ones((lines.size, points.size, 1))
            for column, factor in zip(block.columns, block.factors, strict=True):
                means = chosen[column].means(factor) if column in chosen else factor.means()[None]
                means = means[:, None] if column == by else means[None]
                product = (product[..., None] * means[:, :, None]).reshape(lines.size, points.size, -1)
            design[..., span] = product
    return design


def _holds_any(block: Block, terms: Sequence[frozenset[int]]) -> bool:
    return any(term <= set(block.columns) for term in terms)


def _variances_alone(fit: Fit, design: Floats, pair: set[int]) -> Floats:
    """Of the means, were there no other column."""
    own = fit.estimate.design.places([block for block in fit.blocks if set(block.columns) <= pair])
    gram = fit.information.gram[0][np.ix_(own, own)] + np.diag(fit.precision[own])
    return np.asarray((design[:, own].T * np.linalg.solve(gram, design[:, own].T)).sum(axis=0))


def _is_told(fit: Fit, design: Floats, pair: set[int]) -> Flags:
    """A mean that the other columns blur far more than the rest is for rows unlike any in the table."""
    inflations = ((fit.roots[0] @ design.T) ** 2).sum(axis=0) / _variances_alone(fit, design, pair)
    return np.asarray(inflations <= _INFLATION * (np.median(inflations) if len(design) else 1))


def _released(fit: Fit, design: Floats, pair: set[int]) -> list[frozenset[int]]:
    """The columns and terms to leave out, so that the rows can tell the means.

    A copy of a column cannot stay still while the column moves, nor can the parts of a sum.
    """
    if not len(design):
        return []

    def places(terms: Sequence[frozenset[int]]) -> Integers:
        return np.asarray(fit.estimate.design.places([own for own in fit.blocks if _holds_any(own, terms)]))

    def log_inflations(whitened: Floats) -> Floats:
        return np.asarray(np.log((whitened**2).sum(axis=0) / alone))

    def without(whitened: Floats, roots: Floats) -> Floats:
        basis = np.linalg.qr(roots)[0]
        return np.asarray(whitened - basis @ (basis.T @ whitened))

    terms = [own for own in dict.fromkeys(frozenset(one.columns) for one in fit.blocks) if not own <= pair]
    alone, roots, released = _variances_alone(fit, design, pair), fit.roots[0], list[frozenset[int]]()
    whitened = roots @ design.T
    for _ in range(_MOST_RELEASED):
        if not terms or np.median(log_inflations(whitened)) <= math.log(_INFLATION):
            break
        going = {term: np.setdiff1d(places([term]), places(released)) for term in terms}
        left = {term: log_inflations(without(whitened, roots[:, at])).mean() for term, at in going.items()}
        # A column takes its terms with it, so a term that does nearly as much alone goes first.
        term = min(terms, key=lambda term: round(left[term] + 0.1 * (len(term) == 1), 6))
        whitened, roots = (without(one, roots[:, going[term]]) for one in (whitened, roots))
        released.append(term)
        terms = [other for other in terms if not term <= other]
    return [term for term in released if not any(other < term for other in released)]


def _reach(fit: Fit, design: Floats, is_thin: Flags) -> Floats:
    """Half the width of each 95% interval, by the sandwich.

    Residuals say little of the noise in a few rows, or where an event has not happened yet, so there the
    family's own variance is a floor.
    """
    regression, whitened = fit.regression, fit.roots[0] @ design.T
    along = along_steps(fit, whitened.T @ fit.roots[0])
    is_clustered = regression.response.clusters is not None
    floor = (
        along.by_model
        if is_clustered
        else along.by_family
        * np.where(is_thin, fit.dispersion, min(fit.dispersion, 1) * regression.family.counts_events)
    )
    # The fit's information matrix may be a little stale, which the curvature along each step makes up for.
    errors = np.sqrt(np.maximum(along.by_residuals, floor)) * ratio(
        (whitened**2).sum(axis=0), along.curvature
    )
    freedom = regression.response.cluster_count - 1 if is_clustered else fit.residual_df
    return np.asarray(errors * stdtrit(max(freedom, 1), 0.975))


def _average_offset(regression: Regression) -> float:
    """What is known of the rows' scores, on average. A rate is for one unit of exposure."""
    response, total = regression.response, 0.0
    for span in regression.spans:
        _, weights, offset = regression.observed(span)
        if response.offset is not None and is_rate(response):
            offset = offset - response.offset[span]
        total += float(weights @ offset[:, 0])
    return total / regression.total
