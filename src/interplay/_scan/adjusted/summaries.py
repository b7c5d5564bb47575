"""Say each finding in one sentence, in the user's units, from its adjusted means.

The test has judged the term as a whole by then. The contrast chosen illustrates it, and is no test itself.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from interplay._arrays import Flags, Floats
from interplay._data.naming import spell_value
from interplay._scan.adjusted.fit import Fit
from interplay._scan.adjusted.regression import Batch, matrix_of
from interplay._scan.adjusted.terms import Block, Columns, Factor, Predictor, Predictors
from interplay._scan.adjusted.testing import Verdict
from interplay._stats.information import ratio

_GROUPS, _MOST_LEVELS = 4, 16
_ALIASED = 50  # Past this inflation of its variance, a main effect cannot be told from other columns'.
_LARGEST_RATIO = 1000
_SPANS_OF_TIME = {"year": 365.25 * 86_400, "day": 86_400.0, "hour": 3600.0, "minute": 60.0, "second": 1.0}
# What is summed by cell, after the weight, for each column: with x its value and e its adjusted effect.
_X, _XX, _E, _XE = range(4)


class _Axis:
    """A column in a few groups that a sentence can name."""

    def __init__(self, predictor: Predictor, most: int) -> None:
        self.predictor = predictor
        self.name = predictor.name
        self.factor: Factor = predictor.cells(most if predictor.ordered else _MOST_LEVELS)
        assert self.factor.levels is not None
        self.members = [np.flatnonzero(self.factor.levels == level) for level in range(self.factor.size)]
        self.on_scale = np.array([own[0] < predictor.bins for own in self.members])
        self.is_nameable: Flags = self.on_scale | [len(own) == 1 for own in self.members]
        self.centre, self.spread = 0.0, 1.0
        if predictor.ordered and predictor.fine is not None:
            values, shares = predictor.fine.values, predictor.scale_shares
            self.centre = float(shares @ values)
            self.spread = math.sqrt(shares @ (values - self.centre) ** 2)

    def x(self, rows: slice) -> Floats:
        fine = self.predictor.fine
        if fine is None or not self.predictor.ordered:
            return np.zeros(rows.stop - rows.start)
        return np.append((fine.values - self.centre) / self.spread, 0).take(fine.codes[rows], mode="clip")

    def middle(self, group: int) -> int:
        """The group's median code in the column's main effect."""
        fine = self.predictor.fine
        if fine is None or not self.predictor.ordered:
            return int(self.members[group][0])
        codes = np.flatnonzero(np.isin(fine.parents, self.members[group]))
        below = np.cumsum(fine.weights[codes])
        return int(codes[np.searchsorted(below, below[-1] / 2 * (1 - 1e-9))])

    def label(self, group: int) -> str:
        fine, schema = self.predictor.fine, self.predictor.table.schema
        if fine is None or not self.on_scale[group]:
            return str(schema.labels(self.predictor.at)[self.members[group][0]])
        value = float(fine.values[self.middle(group)])
        if np.isin(fine.parents, self.members[group]).sum() == 1:
            return self._spelled(value, exactly=True)
        return f"about {self._spelled(value, exactly=False)}"

    def step(self) -> tuple[float, str]:
        """A round step near the column's spread, and its name."""
        if self._notation.kind != "number":
            name = next(
                (name for name, seconds in _SPANS_OF_TIME.items() if seconds <= 3 * self.spread), "second"
            )
            return _SPANS_OF_TIME[name], name
        size = 1.0 if 0.3 <= self.spread < 50 else 10.0 ** math.floor(math.log10(self.spread))
        return size, "unit" if size == 1 else _number(size)

    @property
    def _notation(self) -> Any:
        return self.predictor.table.schema.coders[self.predictor.at].notation  # type: ignore[union-attr]

    def _spelled(self, value: float, *, exactly: bool) -> str:
        if self._notation.kind == "number" and not exactly:
            return spell_value(round(value, 1 - math.floor(math.log10(self.spread))), self._notation)
        if not exactly:
            value -= value % (86_400 if self.spread > 86_400 else 1)
        return spell_value(float(f"{value:.12g}"), self._notation)


class _Contrast(NamedTuple):
    """The effect of `moved`, as a slope or between two of its groups, in two groups of `held`."""

    sharpness: float
    moved: int  # an axis
    between: tuple[int, int] | None
    held: tuple[int, int]
    effects: tuple[float, float]


class _Means:
    """A finding's cells, with every other column allowed for."""

    def __init__(self, fit: Fit, predictors: Predictors, columns: Columns, verdict: Verdict) -> None:
        self.fit, self.columns = fit, columns
        self.axes = [_Axis(predictors[at], _GROUPS if verdict.degree else _MOST_LEVELS) for at in columns]
        if len(columns) == 3:
            self.axes = [_Axis(predictors[at], _GROUPS) for at in columns]
        self._cells = Block(columns, [axis.factor for axis in self.axes])
        regression = fit.regression
        # One class against the others, each by its share of them.
        self.output = (
            int((np.abs(verdict.direction.own).sum(axis=0) * np.sqrt(regression.mean)).argmax())
            if regression.outputs > 1
            else 0
        )
        against = np.ones(1)
        if regression.outputs > 1:
            against = -regression.mean / (1 - regression.mean[self.output])
            against[self.output] = 1
        self._parts = [self._averaged(kept, against) for kept in (columns, *((at,) for at in columns))]
        self._sums: Any = 0.0

    def _averaged(self, kept: Columns, against: Floats) -> list[tuple[Block, Floats]]:
        fit = self.fit
        touching = [block for block in fit.blocks if set(block.columns) & set(kept)]
        return [
            block.averaged(kept, fit.coefficients[fit.spans[block]] @ against[:, None]) for block in touching
        ]

    def add(self, batch: Batch) -> None:
        weights, gradient = batch.curvature[:, self.output], batch.gradient[:, self.output]
        joint, *alone = (self._scores(part, batch.rows) for part in self._parts)
        summed = [weights]
        for at, axis in enumerate(self.axes):
            x, effect = axis.x(batch.rows), weights * (joint - sum(alone) + alone[at]) + gradient
            summed += [weights * x, weights * x * x, effect, x * effect]
        self._sums += self._cells.piece(batch.rows).pull_back(np.column_stack(summed))

    def _scores(self, part: list[tuple[Block, Floats]], rows: slice) -> Floats:
        if not part:
            return np.zeros(rows.stop - rows.start)
        matrix = matrix_of([block for block, _ in part], rows)
        return matrix.scores(np.concatenate([coefficients for _, coefficients in part]))[:, 0]

    def table(self, moved: int) -> tuple[Floats, Floats]:
        """The cells' weights, and their four sums for one axis, which comes first."""
        sums = np.moveaxis(self._sums.reshape(*self._cells.shape, -1), moved, 0)
        return sums[..., 0], np.moveaxis(sums[..., 1 + 4 * moved : 5 + 4 * moved], -1, 0)

    def slopes(self, moved: int) -> _Contrast:
        weights, sums = self.table(moved)
        on_scale = self.axes[moved].on_scale
        weight, (x, xx, e, xe) = weights[on_scale].sum(axis=0), sums[:, on_scale].sum(axis=1)
        spread = (xx - ratio(x * x, weight)).round(9) * self.axes[1 - moved].is_nameable
        slopes = ratio(xe - ratio(x * e, weight), spread)
        sharpness = ratio(
            (slopes[:, None] - slopes) ** 2 * np.outer(spread, spread), spread[:, None] + spread
        )
        one, other = np.unravel_index(np.float32(sharpness).argmax(), sharpness.shape)
        return _Contrast(
            float(sharpness.max()), moved, None, (int(one), int(other)), (slopes[one], slopes[other])
        )

    def differences(self, moved: int) -> _Contrast:
        weights, sums = self.table(moved)
        means = ratio(sums[_E], weights)
        variances = ratio(
            np.ones(1),
            weights * np.outer(self.axes[moved].is_nameable, self.axes[1 - moved].is_nameable),
            np.inf,
        )
        changes, of_changes = means - means[:, None], variances + variances[:, None]  # from, to, held
        sharpness = (changes[..., :, None] - changes[..., None, :]) ** 2 / (
            of_changes[..., :, None] + of_changes[..., None, :]
        )
        start, end, one, other = map(int, np.unravel_index(np.float32(sharpness).argmax(), sharpness.shape))
        start, end = sorted((start, end), key=lambda group: self.axes[moved].members[group][0])
        effects = changes[start, end, one], changes[start, end, other]
        return _Contrast(float(sharpness.max()), moved, (start, end), (one, other), effects)

    def sharpest(self) -> _Contrast:
        """Slopes are the easiest to read, and a difference along the column with fewer levels comes next."""
        moved = int(self.axes[1].factor.size < self.axes[0].factor.size)
        difference = self.differences(moved)
        slopes = [self.slopes(at) for at, axis in enumerate(self.axes) if axis.predictor.ordered]
        slope = max(slopes, key=lambda own: np.float32(own.sharpness), default=None)
        return slope if slope and slope.sharpness >= 0.6 * difference.sharpness else difference

    def furthest_cell(self) -> tuple[tuple[int, ...], float]:
        """Of a triple: the cell that its pairs explain worst, and by how much."""
        weights, sums = self.table(0)
        left = sums[_E].copy()
        for axis in [0, 1, 2] * 30:
            left -= weights * ratio(left.sum(axis, keepdims=True), weights.sum(axis, keepdims=True))
        nameable = np.einsum("a,b,c->abc", *(axis.is_nameable for axis in self.axes))
        cell = np.unravel_index(np.float32(ratio(left**2, weights) * nameable).argmax(), left.shape)
        return tuple(map(int, cell)), float(ratio(left, weights)[cell])


def summaries(
    fit: Fit, main_effects: Fit, predictors: Predictors, findings: Mapping[Columns, Verdict]
) -> dict[Columns, str]:
    means = [_Means(fit, predictors, columns, verdict) for columns, verdict in findings.items()]
    for batch in fit.batches() if means else ():
        for own in means:
            own.add(batch)
    lead = "" if fit.regression.response.prediction is None else "Beyond the prediction, "
    sentences = [_of_pair(own, main_effects) if len(own.axes) == 2 else _of_triple(own) for own in means]
    # A column's name keeps its own letter case.
    sentences = [lead + own if lead or not own.startswith("the ") else "T" + own[1:] for own in sentences]
    return dict(zip(findings, sentences, strict=True))


def _of_pair(means: _Means, main_effects: Fit) -> str:
    contrast = means.sharpest()
    moved, held = means.axes[contrast.moved], means.axes[1 - contrast.moved]
    if not contrast.sharpness:
        return f"the effect of {moved.name} depends on {held.name}, in levels too rare to name."
    subject, verb = _subject(means)
    size, than = 1.0, "than" if means.fit.regression.family.scale == "identity" else "as"
    if contrast.between is None:
        step, name = moved.step()
        size, change = step / moved.spread, f"for each {name} more of {moved.name}"
    else:
        start, end = map(moved.label, contrast.between)
        change = f"for {moved.name} {end} {than} for {start}"
    sides = sorted(
        zip(contrast.effects, contrast.held, strict=True), key=lambda side: -np.float32(abs(side[0]))
    )
    (first, here), (second, there) = ((effect * size, held.label(group)) for effect, group in sides)
    if _is_aliased(means, contrast, main_effects):
        return (
            f"the change in {subject} {change.replace(f' {than} for ', ' against ')} is "
            f"{_amount(means, first - second)} where {held.name} is {here} {than} where it is {there}."
        )
    return (
        f"{subject} {verb} {_amount(means, first)} {change} where {held.name} is {here}, "
        f"but {_amount(means, second)} where it is {there}."
    )


def _of_triple(means: _Means) -> str:
    cell, departure = means.furthest_cell()
    a, b, c = (axis.name for axis in means.axes)
    first, second, third = (
        f"{axis.name} is {axis.label(at)}" for axis, at in zip(means.axes, cell, strict=True)
    )
    subject, verb = _subject(means)
    than = "than" if means.fit.regression.family.scale == "identity" else "as"
    return (
        f"the way in which {a} and {b} combine depends on {c}: where {first}, {second} and {third}, "
        f"{subject} {verb} {_amount(means, departure)} {than} their three pairs would give."
    )


def _is_aliased(means: _Means, contrast: _Contrast, main_effects: Fit) -> bool:
    """Beside a copy of the moved column, only the difference between its effects is known."""
    axis = means.axes[contrast.moved]
    block = next(
        (own for own in main_effects.blocks if own.columns == (means.columns[contrast.moved],)), None
    )
    if block is None:
        return False
    on_scale = sorted(np.flatnonzero(axis.on_scale).tolist(), key=lambda group: axis.members[group][0])
    ends = contrast.between or (on_scale[0], on_scale[-1])
    piece = block.piece_at([np.array([axis.middle(group) for group in ends], np.uint16)], 2)
    difference, span = piece.pull_back(np.array([[1.0], [-1.0]]))[:, 0], main_effects.spans[block]
    variance = ((main_effects.roots[means.output, :, span] @ difference) ** 2).sum()
    own = main_effects.information.gram[means.output, span, span] + np.diag(main_effects.precision[span])
    return bool(variance > _ALIASED * difference @ np.linalg.solve(own, difference))


def _subject(means: _Means) -> tuple[str, str]:
    regression = means.fit.regression
    response = regression.response
    if regression.family.has_classes:
        label = response.labels[means.output if regression.outputs > 1 else response.event]
        return f"the odds that {response.name} is {label}", "are"
    is_rate = regression.family.scale == "log" and response.offset is not None
    return f"the {'rate' if is_rate else 'mean'} of {response.name}", "is"


def _amount(means: _Means, effect: float) -> str:
    regression = means.fit.regression
    if regression.family.scale == "identity":
        return f"{_number(abs(effect) * regression.unit)} {'lower' if effect < 0 else 'higher'}"
    if abs(effect) > math.log(_LARGEST_RATIO):
        return (
            f"{f'over {_LARGEST_RATIO:,}' if effect > 0 else f'under {1 / _LARGEST_RATIO:g}'} times as high"
        )
    return (
        f"{math.exp(effect):.3f} times as high"
        if abs(effect) < 0.1
        else f"{_number(math.exp(effect))} times as high"
    )


def _number(value: float) -> str:
    return f"{value:,.0f}" if 100 <= value < 1e15 else f"{value:.3g}"
