"""A finding's cells in a few groups that can be named, with every other column allowed for.

The fit's own term suggests a contrast. Its size then comes from a regression with that plain contrast in
place of the term, since a flexible term can lean on others in ways that hold for no real row.
"""

import sys
from collections.abc import Mapping, Sequence
from itertools import permutations
from math import prod
from typing import Any, NamedTuple

import numpy as np

from interplay._arrays import Codes, Flags, Floats
from interplay._engine.matrix import Matrix
from interplay._scan.adjusted.fit import Fit
from interplay._scan.adjusted.information import Border
from interplay._scan.adjusted.regression import Batch, matrix_of
from interplay._scan.adjusted.terms import Block, Columns, Factor, Predictor, Predictors
from interplay._scan.adjusted.testing import Verdict
from interplay._stats.bases import mid_ranks
from interplay._stats.information import ratio

_GROUPS, _MOST_LEVELS = 4, 16
_TAIL = 0.005  # Out there a spline follows single rows, which would decide a slope.
_WILD, _WILD_TAIL = 100, 0.05  # So would a value so many spreads out, of which a short table has too few.
_ALIASED = 50  # Past this inflation of its variance, a main effect cannot be told from other columns'.
_NEARLY_AS_SHARP = 0.6
_ENTANGLED = 2  # Past this inflation of a contrast's variance, weaker findings are not allowed for.
_BLURRED, _CLEAR = 8, 4  # And past this one, only a contrast of so many standard errors has a size.
_RIDGE = 1e-7
_FUNCTIONS = 3  # in `Axis.contrast`


class Axis:
    """A column in groups."""

    def __init__(self, predictor: Predictor, most: int) -> None:
        self.predictor, self.name = predictor, predictor.name
        self.factor = predictor.cells(most if predictor.ordered else _MOST_LEVELS)
        assert self.factor.levels is not None
        self.members = [np.flatnonzero(self.factor.levels == level) for level in range(self.factor.size)]
        self.on_scale = np.array([own[0] < predictor.bins for own in self.members])
        self.is_nameable: Flags = self.on_scale | [len(own) == 1 for own in self.members]
        self.is_nameable[self.factor.levels[-1]] &= not predictor.drops
        self.ascending = sorted(np.flatnonzero(self.on_scale).tolist(), key=lambda at: self.members[at][0])
        # The spread is that of most rows, for naming values. A slope is for each `unit`.
        self.spread, self.unit, self._standardized, self.is_central = 1.0, 1.0, np.zeros(1), np.ones(1, bool)
        if predictor.ordered and predictor.fine is not None:
            shares, halves = predictor.scale_shares, predictor.fine.values / 2  # No difference overflows.
            centred, outside = halves - _median(halves, shares), 0.5 - np.abs(mid_ranks(shares) - 0.5)
            distance = _median(np.abs(centred), shares * (centred != 0))
            is_wild = (np.abs(centred) / _WILD > 3 * distance) & (outside < _WILD_TAIL)
            self.is_central = np.append((outside > _TAIL) & ~is_wild, True)
            centred *= self.is_central[:-1]
            # A normal deviation is one and a half times the median distance.
            self.spread = min(3 * distance, sys.float_info.max)
            self.unit = float(np.abs(centred).max()) or 1.0
            self._standardized = np.append(centred / self.unit * 2, 0)

    @property
    def parents(self) -> Codes:
        """The column's level for each of its finest codes."""
        fine = self.predictor.fine
        levels = fine.parents if fine and self.predictor.ordered else np.arange(len(self.factor.shares))
        return levels.astype(np.uint16)

    def finest_codes(self, rows: slice) -> Codes:
        fine = self.predictor.fine
        return fine.codes[rows] if fine and self.predictor.ordered else self.factor.codes(rows)

    def at_finest(self, factor: Factor) -> Codes:
        """The codes that one of the column's factors has for each of its finest."""
        parents = self.parents
        return np.arange(len(parents), dtype=np.uint16) if len(factor.shares) == len(parents) else parents

    def values(self, rows: slice) -> tuple[Floats, Flags]:
        """In units, or zero off its scale; and whether each is short of the far tails."""
        fine = self.predictor.fine
        codes = np.zeros(rows.stop - rows.start, np.uint8) if fine is None else fine.codes[rows]
        return self._standardized.take(codes, mode="clip"), self.is_central.take(codes, mode="clip")

    def codes(self, group: int) -> Any:
        """The group's codes in the column's main effect."""
        fine = self.predictor.fine
        if fine is None or not self.predictor.ordered:
            return self.members[group]
        return np.flatnonzero(np.isin(fine.parents, self.members[group]))

    def contrast(self, between: tuple[int, int] | None) -> Factor:
        """Three functions, of which the first has the slope, or the difference of two groups, as its weight.

        The other two give a mean to the rows that the contrast speaks of, and to the rest.
        """
        if between is None:
            assert self.predictor.fine is not None
            fine = self.predictor.fine
            codes, shares = fine.codes.__getitem__, fine.weights / fine.weights.sum()
            inside = np.pad(self.is_central[:-1], (0, len(shares) - self.predictor.ordered))
            moving = self._standardized.take(np.arange(len(shares)), mode="clip") * inside
        else:
            codes, shares = self.factor.codes, self.factor.shares
            start, end = (np.asarray(self.factor.levels == group) for group in between)
            inside, moving = start | end, (1.0 * end - start) / 2
        return Factor(codes, shares, None, np.column_stack([moving, inside, np.ones(len(shares))]))

    def middle(self, group: int) -> int:
        codes, fine = self.codes(group), self.predictor.fine
        below = np.cumsum(
            np.ones(len(codes)) if fine is None or not self.predictor.ordered else fine.weights[codes]
        )
        return int(codes[np.searchsorted(below, below[-1] / 2 * (1 - 1e-9))])


class Contrast(NamedTuple):
    """The effect of `moved`, as a slope or between two of its groups, in each group of the other axis."""

    sharpness: float
    moved: int  # an axis
    between: tuple[int, int] | None
    effects: Floats
    precisions: Floats  # as if there were no other column
    held: tuple[int, int] = (0, 0)  # the two groups to name
    without: tuple[Columns, ...] = ()  # findings that it does not allow for
    is_blurred: bool = False
    gap: float = 0.0  # between the named groups' effects, less what a curved main effect makes of it


class Focus(NamedTuple):
    """What a finding's sentence speaks of, so that its picture shows the same."""

    label: int  # the class, if there are classes
    moved: int  # a column
    named: Mapping[int, Sequence[int]]  # groups, by column
    without: tuple[Columns, ...] = ()
    degree: int = 2  # of the term's polynomials; 0 for cells

    @property
    def groups(self) -> int:
        return _GROUPS if self.degree else _MOST_LEVELS


class _Sums(NamedTuple):
    """By cell, with weights: of one axis's value x, of its main effect, and of the term with the residual."""

    weight: Floats
    x: Floats
    xx: Floats
    main: Floats
    x_main: Floats
    term: Floats
    x_term: Floats


class Means:
    def __init__(self, fit: Fit, predictors: Predictors, columns: Columns, verdict: Verdict) -> None:
        self.fit, self.columns, self._degree = fit, columns, verdict.degree
        most = _GROUPS if verdict.degree or len(columns) == 3 else _MOST_LEVELS
        self.axes = [Axis(own, most) for own in predictors.within(columns).values()]
        self._cells = Block(columns, [axis.factor for axis in self.axes])
        self.output, against, shares = 0, np.ones(1), fit.regression.mean
        if fit.regression.outputs > 1:  # The class that moves most, against the others by their shares.
            self.output = int((np.abs(verdict.direction.own).sum(axis=0) * np.sqrt(shares)).argmax())
            against = -shares / (1 - shares[self.output])
            against[self.output] = 1
        self._against = against
        coefficients = fit.coefficients @ against
        self._parts = [self._averaged(kept, coefficients) for kept in (columns, *((at,) for at in columns))]
        self._sums: Any = 0.0
        self._weights: list[Any] = [
            0.0,
            0.0,
        ]  # for each axis of a pair: by its finest codes and the other's groups

    def add(self, batch: Batch) -> None:
        values = [axis.values(batch.rows) for axis in self.axes]
        counts = np.logical_and.reduce([is_central for _, is_central in values])
        weights = batch.curvature[:, self.output] * counts
        joint, *alone = (self._scores(part, batch.rows) for part in self._parts)
        term = weights * (joint - sum(alone)) + batch.gradient[:, self.output] * counts
        summed: list[Floats] = []
        for (x, _), main in zip(values, alone, strict=True):
            summed += _Sums(
                weights, weights * x, weights * x * x, weights * main, weights * x * main, term, x * term
            )
        self._sums += self._cells.piece(batch.rows).pull_back(np.column_stack(summed))
        for at, (moved, held) in enumerate(permutations(self.axes) if len(self.axes) == 2 else ()):
            groups, shape = held.factor.levels, (len(moved.parents), held.factor.size)
            assert groups is not None
            cells = moved.finest_codes(batch.rows).astype(np.intp) * shape[1]
            cells += groups[held.factor.codes(batch.rows)]
            self._weights[at] += np.bincount(cells, batch.curvature[:, self.output], prod(shape)).reshape(
                shape
            )

    def sharpest(self) -> Contrast:
        """Slopes are the easiest to read, and a difference along the column with fewer levels comes next."""
        difference = self._differences(int(self.axes[1].factor.size < self.axes[0].factor.size))
        slopes = [self._slopes(at) for at, axis in enumerate(self.axes) if axis.predictor.ordered]
        slope = max(slopes, key=lambda own: np.float32(own.sharpness), default=None)
        return slope if slope and slope.sharpness >= _NEARLY_AS_SHARP * difference.sharpness else difference

    @property
    def label(self) -> int:
        """The class whose odds are told."""
        return self.output if self.fit.regression.outputs > 1 else self.fit.regression.response.event

    def focus(self, contrast: Contrast) -> Focus:
        moved, held = self.columns[contrast.moved], self.columns[1 - contrast.moved]
        named = {moved: contrast.between or (), held: contrast.held}
        return Focus(self.label, moved, named, contrast.without, self._degree)

    def block(self, contrast: Contrast) -> Block:
        moved, held = contrast.moved, 1 - contrast.moved
        factors = [self.axes[held].factor, self.axes[moved].contrast(contrast.between)]
        return Block((self.columns[held], self.columns[moved]), factors)

    def regressed(
        self, contrast: Contrast, border: Border, score: Floats, weaker: Sequence[Columns]
    ) -> Contrast:
        """`border` and `score` are those of the contrast's `block`."""
        held, precisions = self.axes[1 - contrast.moved], contrast.precisions
        if not contrast.sharpness:
            return contrast
        is_named = held.is_nameable & (precisions > 0)
        plain = _of_differences(np.diag(ratio(np.ones(1), precisions)))
        effects, variances, others = self._in_place_of([self.columns], border, score)
        pair = _sharpest_pair(_sharpness(contrast.effects, plain, is_named), held)
        without = tuple(other for other in weaker if set(other) & set(self.columns))
        if without and variances[pair] > _ENTANGLED * plain[pair]:
            freely = self._in_place_of([self.columns, *without], border, score)
            if variances[pair] > _ENTANGLED * freely[1][pair]:
                (effects, variances, others), contrast = freely, contrast._replace(without=without)
        pair = _sharpest_pair(_sharpness(effects, variances, is_named), held)
        gap = float(effects[pair[0]] - effects[pair[1]])
        is_clear = gap**2 > _CLEAR**2 * variances[pair] * self.fit.dispersion
        is_blurred = variances[pair] > _BLURRED * plain[pair] and not is_clear
        effects = effects + self._of_main_effect(contrast, others)
        contrast = contrast._replace(effects=effects, held=pair, is_blurred=bool(is_blurred), gap=gap)
        if contrast.between is None:
            return contrast
        start, end = contrast.between
        is_a_fall = max(effects[list(pair)], key=lambda own: np.float32(abs(own))) < 0
        if is_a_fall and not self.axes[contrast.moved].on_scale[[start, end]].all():
            # A rise is easier to read.
            return contrast._replace(between=(end, start), effects=-effects, gap=-gap)
        return contrast

    def _of_main_effect(self, contrast: Contrast, coefficients: Floats) -> Floats:
        """The contrast that the moved column's main effect makes among each group's own rows."""
        axis = self.axes[contrast.moved]
        main = np.zeros(len(axis.parents))
        for block, own in self._averaged((self.columns[contrast.moved],), coefficients):
            main += Matrix([block.piece_at([axis.at_finest(block.factors[0])], len(main))]).scores(own)[:, 0]
        factor = axis.contrast(contrast.between)
        assert factor.functions is not None
        moving, inside, _ = factor.functions[axis.at_finest(factor)].T
        weights = self._weights[contrast.moved] * inside[:, None]
        centred = (moving[:, None] - ratio(moving @ weights, weights.sum(axis=0))).round(12)
        return ratio(main @ (weights * centred), (weights * centred**2).sum(axis=0))

    def _in_place_of(
        self, terms: Sequence[Columns], border: Border, score: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Refit by one Newton step.

        Gives what each group adds to the main effect's contrast, the variances of their differences, and the
        fit's other coefficients.
        """
        fit, output = self.fit, self.output
        gone = [block for block in fit.blocks if any(set(own) <= set(block.columns) for own in terms)]
        places = fit.estimate.design.places(gone)
        lost, across, own = (
            fit.coefficients[places] @ self._against,
            border.across[output],
            border.own[output],
        )
        pull = fit.information.gram[output][:, places] @ lost + fit.gradient[:, output]
        whitened = fit.roots[output] @ np.column_stack([across, pull])
        basis = np.linalg.qr(fit.roots[output][:, places])[0]
        whitened -= basis @ (basis.T @ whitened)
        shared = whitened[:, :-1].T @ whitened
        ridge = _RIDGE * (own.diagonal() + _RIDGE * own.trace())
        covariance = np.linalg.inv(own - shared[:, :-1] + np.diag(ridge))
        coefficients = covariance @ (across[places].T @ lost + score[:, output] - shared[:, -1])
        others = fit.coefficients @ self._against
        others += fit.roots[output].T @ (whitened[:, -1] - whitened[:, :-1] @ coefficients)
        others[places] = 0
        first = slice(
            None, None, _FUNCTIONS
        )  # Each group has all the functions, and its effect is the first's.
        return coefficients[first], _of_differences(covariance[first, first]), others

    def furthest_cell(self) -> tuple[tuple[int, ...], float]:
        """Of a triple: the cell that its pairs explain worst, and by how much."""
        sums = self._table(0)
        weights, left = sums.weight, sums.term.copy()
        for axis in [0, 1, 2] * 30:
            left -= weights * ratio(left.sum(axis, keepdims=True), weights.sum(axis, keepdims=True))
        nameable = np.einsum("a,b,c->abc", *(axis.is_nameable for axis in self.axes))
        cell = np.unravel_index(np.float32(ratio(left**2, weights) * nameable).argmax(), left.shape)
        return tuple(map(int, cell)), float(ratio(left, weights)[cell])

    def is_aliased(self, contrast: Contrast, main_effects: Fit) -> bool:
        """Beside a copy of the moved column, only the difference between its effects is known."""
        axis, column = self.axes[contrast.moved], self.columns[contrast.moved]
        block = next((own for own in main_effects.blocks if own.columns == (column,)), None)
        if block is None:
            return False
        ends = contrast.between or (axis.ascending[0], axis.ascending[-1])
        piece = block.piece_at([np.array([axis.middle(group) for group in ends], np.uint16)], 2)
        difference, span = piece.pull_back(np.array([[1.0], [-1.0]]))[:, 0], main_effects.spans[block]
        variance = ((main_effects.roots[self.output, :, span] @ difference) ** 2).sum()
        own = main_effects.information.gram[self.output, span, span] + np.diag(main_effects.precision[span])
        return bool(variance > _ALIASED * difference @ np.linalg.solve(own, difference))

    def _averaged(self, kept: Columns, coefficients: Floats) -> list[tuple[Block, Floats]]:
        fit = self.fit
        touching = [block for block in fit.blocks if set(block.columns) & set(kept)]
        return [own.averaged(kept, coefficients[fit.spans[own], None]) for own in touching]

    def _scores(self, part: list[tuple[Block, Floats]], rows: slice) -> Floats:
        if not part:
            return np.zeros(rows.stop - rows.start)
        matrix = matrix_of([block for block, _ in part], rows)
        return matrix.scores(np.concatenate([coefficients for _, coefficients in part]))[:, 0]

    def _table(self, moved: int) -> _Sums:
        """The moved axis comes first."""
        sums = self._sums.reshape(*self._cells.shape, len(self.axes), -1)[..., moved, :]
        return _Sums(*np.moveaxis(sums, (-1, moved), (0, 1)))

    def _slopes(self, moved: int) -> Contrast:
        """The main effect's slope is taken over all groups, so that they differ by the term alone."""
        held = self.axes[1 - moved]
        sums = _Sums(*(own[self.axes[moved].on_scale].sum(axis=0) for own in self._table(moved)))
        centres = ratio(sums.x, sums.weight)
        spread = (sums.xx - centres * sums.x).round(9)
        common = (sums.x_main - centres * sums.main).sum() / max(spread.sum(), 1e-300)
        slopes = common + ratio(sums.x_term - centres * sums.term, spread)
        variances = ratio(np.ones(1), spread * held.is_nameable, np.inf)
        sharpness = (slopes[:, None] - slopes) ** 2 / (variances[:, None] + variances)
        return Contrast(float(sharpness.max()), moved, None, slopes, spread.clip(min=0))

    def _differences(self, moved: int) -> Contrast:
        sums, axis, held = self._table(moved), self.axes[moved], self.axes[1 - moved]
        means = ratio(sums.term, sums.weight) + ratio(sums.main.sum(axis=1), sums.weight.sum(axis=1))[:, None]
        variances = ratio(np.ones(1), sums.weight * np.outer(axis.is_nameable, held.is_nameable), np.inf)
        changes, of_changes = means - means[:, None], variances + variances[:, None]  # from, to, held
        sharpness = (changes[..., :, None] - changes[..., None, :]) ** 2
        sharpness /= of_changes[..., :, None] + of_changes[..., None, :]
        between = _sharpest_pair(sharpness.max(axis=(2, 3)), axis)
        start, end = sorted(between, key=lambda group: axis.members[group][0])
        effects, precisions = changes[start, end], 1 / of_changes[start, end]
        return Contrast(float(sharpness.max()), moved, (start, end), effects, precisions)


def contrasts(means: Sequence[Means], ranked: Sequence[Columns]) -> list[Contrast]:
    """Of some pairs, in two passes over the rows. `ranked` has all the findings, the strongest first."""
    if not means:
        return []
    fit, suggested = means[0].fit, [own.sharpest() for own in means]
    blocks = [own.block(contrast) for own, contrast in zip(means, suggested, strict=True)]
    scores: Any = 0.0
    for batch in fit.batches():
        matrix = matrix_of(blocks, batch.rows)
        scores += matrix.pull_back(batch.gradient)
    return [
        own.regressed(contrast, border, scores[span], ranked[ranked.index(own.columns) + 1 :])
        for own, contrast, border, span in zip(
            means, suggested, fit.information.borders(blocks), matrix.spans, strict=True
        )
    ]


def _median(values: Floats, weights: Floats) -> float:
    order = np.argsort(values, kind="stable")
    below = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(below, below[-1] / 2 * (1 - 1e-9))]])


def _of_differences(covariance: Floats) -> Floats:
    return np.asarray(covariance.diagonal()[:, None] + covariance.diagonal() - 2 * covariance)


def _sharpness(effects: Floats, variances: Floats, is_named: Flags) -> Floats:
    return ratio((effects[:, None] - effects) ** 2 * np.outer(is_named, is_named), variances)


def _sharpest_pair(sharpness: Floats, axis: Axis) -> tuple[int, int]:
    """Of groups. The two ends of a scale show a trend best."""
    if len(axis.ascending) > 1:
        low, high = axis.ascending[0], axis.ascending[-1]
        if sharpness[low, high] >= _NEARLY_AS_SHARP * sharpness.max():
            return low, high
    one, other = np.unravel_index(np.float32(sharpness).argmax(), sharpness.shape)
    return int(one), int(other)
