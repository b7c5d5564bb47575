"""A generalised linear model of the response on some blocks, over all rows, in bounded memory."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from interplay._arrays import Floats
from interplay._data.response import Response
from interplay._data.table import spans_of
from interplay._engine.matrix import Matrix, Piece
from interplay._scan.adjusted.terms import INTERCEPT, Block
from interplay._stats.families import Local
from interplay._stats.glm import Model, Observations
from interplay._stats.information import ratio
from interplay._threads import checkpoint

_BATCH_ROWS, _BATCH_SCORES = 1 << 15, 1 << 20
_HELD_VALUES = 1 << 24  # Up to here, the rows' values are kept between passes.
_FEW_CLUSTERS = 5000
_TOLERANCE = 1e-3  # of the log-likelihood
_RIDGE = 1e-10  # of the total information: the levels of a column add up to the intercept
_FINEST_NOISE = 1e-5  # of the target's variance; under it lies the error of bins and splines


class Batch(NamedTuple):
    rows: slice
    design: Matrix
    weights: Floats
    local: Local

    @property
    def curvature(self) -> Floats:
        return self.local.curvature * self.weights[:, None]

    @property
    def gradient(self) -> Floats:
        return self.local.gradient * self.weights[:, None]

    def parts(self, most_rows: int) -> Iterator["Batch"]:
        for first in range(0, len(self.weights), max(most_rows, 256)):
            part = slice(first, min(first + max(most_rows, 256), len(self.weights)))
            yield Batch(
                slice(self.rows.start + part.start, self.rows.start + part.stop),
                Matrix([piece.part(part) for piece in self.design.pieces]),
                self.weights[part],
                Local(*(None if values is None else values[part] for values in self.local)),  # type: ignore[arg-type]
            )


class Regression:
    """The response as a fit sees it: sampling weights average one, and a Gaussian target varies by one."""

    def __init__(self, response: Response, threads: int) -> None:
        rows = response.rows
        self.response, self.family, self.rows, self.threads = response, response.family, rows, threads
        self.outputs = response.outputs
        step = min(_BATCH_ROWS, _BATCH_SCORES // self.outputs)
        self.spans = spans_of(rows, step)
        self.is_sampled = response.weighting == "weight"
        self.unit, self._weight_scale, self._start = 1.0, 1.0, np.zeros(self.outputs)
        self._pieces: dict[Block, list[Piece]] = {}
        self._take_totals()

    def _take_totals(self) -> None:
        total, squares, events = 0.0, 0.0, 0.0
        target_sum, known_sum = np.zeros((2, self.outputs))
        self.is_count = self.family.power == 1
        self.least, self.largest = math.inf, 0.0
        for rows in self.spans:
            target, weights, offset = self.observed(rows)
            total, squares = total + weights.sum(), squares + float(weights @ weights)
            target_sum, known_sum = (
                target_sum + weights @ target,
                known_sum + weights @ self.family.mean(offset),
            )
            events += float(weights @ (target[:, 0] != 0))
            self.is_count = self.is_count and not (target % 1).any()
            self.least, self.largest = min(self.least, target.min()), max(self.largest, abs(target).max())
        # What the rows are worth: frequencies count, and uneven sampling weights count for less.
        self.size = total**2 / squares if self.is_sampled else total
        self._weight_scale = self.rows / total if self.is_sampled else 1.0
        self.total = total * self._weight_scale
        self.mean = target_sum / total
        self._start = self.family.link(self.mean) - self.family.link(known_sum / total)
        rarer = (
            1 - self.mean.max()
            if self.outputs > 1
            else min(events / total, 1 - self.family.has_classes * events / total)
        )
        self.telling_rows = self.size * min(1.0, 3 * rarer) / max(self.outputs - 1, 1)
        if self.family.scale == "identity":
            variance = sum(w @ (y - offset)[:, 0] ** 2 for y, w, offset in map(self.observed, self.spans))
            self.unit = max(math.sqrt(variance / self.total), 1e-9 * self.largest)

    @property
    def has_fixed_curvature(self) -> bool:
        return self.family.power in (0, 2)

    def observed(self, rows: slice) -> tuple[Floats, Floats, Floats]:
        """The target, the weights and the offset, which holds a first guess at the intercept."""
        response, size = self.response, rows.stop - rows.start
        target = response.actual(rows)
        weights = np.ones(size) if response.weights is None else response.weights[rows] * self._weight_scale
        offset = np.zeros((size, self.outputs)) if response.offset is None else response.offset[rows]
        if response.prediction is not None:
            offset = self.family.link(response.prediction[rows])
        return target / self.unit, weights, (offset + self._start) / self.unit

    def matrix(self, blocks: Sequence[Block], index: int) -> Matrix:
        held = (self._pieces.get(block) for block in blocks)
        rows = self.spans[index]
        return Matrix(
            [own[index] if own else block.piece(rows) for block, own in zip(blocks, held, strict=True)]
        )

    def observations(self, blocks: Sequence[Block], dispersion: float) -> Sequence[Observations]:
        loaded = _Loaded(self, blocks, dispersion)
        width = sum(block.width if len(block.columns) > 1 else 0.25 for block in blocks) + 4 * self.outputs
        if self.rows * width > _HELD_VALUES:
            return loaded
        held = list(loaded)
        self._pieces = {block: [one.design.pieces[at] for one in held] for at, block in enumerate(blocks)}  # type: ignore[attr-defined]
        return held

    @cached_property
    def null(self) -> "Fit":
        """The fit of an intercept alone."""
        start = np.zeros((1, self.outputs))
        sums = _sums(self, [INTERCEPT], start, with_gram=True)
        return _fitted(self, [INTERCEPT], start, sums.gram, self.dispersion(sums, 1, 0), 0)

    def dispersion(self, sums: "_Sums", parameters: float, least: float) -> float:
        """A ratio of sums, which a claim on a tiny exposure cannot decide as it does Pearson's mean."""
        if self.family.has_classes:
            return 1.0
        estimate = sums.squares / sums.curvature * self.size / max(self.size - parameters, 1)
        return max(estimate, 1.0 if self.is_count else max(least, _FINEST_NOISE**2 * self.curvature_scale))

    @property
    def curvature_scale(self) -> float:
        """The dispersion of a target whose deviation is about its size."""
        return 1.0 if self.has_fixed_curvature else float(self.mean[0] ** (2 - (self.family.power or 0)))


@dataclass(frozen=True)
class _Loaded(Sequence[Observations]):
    regression: Regression
    blocks: Sequence[Block]
    dispersion: float

    def __len__(self) -> int:
        return len(self.regression.spans)

    def __getitem__(self, index: Any) -> Any:
        checkpoint()
        target, weights, offset = self.regression.observed(self.regression.spans[index])
        return Observations(
            self.regression.matrix(self.blocks, index), target, weights / self.dispersion, offset
        )


class _Sums(NamedTuple):
    deviance: float
    pearson: float
    squares: float  # of the rows' gradients
    curvature: float
    gram: Floats  # (outputs, coefficients, coefficients)


@dataclass(frozen=True)
class Fit:
    """Between classes the information is taken as zero. That costs a test some power, and never its level."""

    regression: Regression
    blocks: Sequence[Block]
    coefficients: Floats  # (coefficients, outputs)
    gradient: Floats  # what is left of it
    precision: Floats  # (coefficients,), on the scale of the Gram matrix
    roots: Floats  # for each output, the lower triangular R with R'R the inverse of the information
    sums: _Sums
    parameters: float  # effective ones, for each output
    dispersion: float

    @property
    def deviance(self) -> float:
        return self.sums.deviance

    @property
    def residual_df(self) -> float:
        return max(self.regression.size - self.parameters, 0.0)

    @cached_property
    def spans(self) -> dict[Block, slice]:
        starts = pairwise([0, *accumulate(block.size for block in self.blocks)])
        return {block: slice(*ends) for block, ends in zip(self.blocks, starts, strict=True)}

    @cached_property
    def between_clusters(self) -> float:
        """How many parameters go to fitting the clusters' means."""
        clusters, count = self.regression.response.clusters, self.regression.response.cluster_count
        if clusters is None or count > _FEW_CLUSTERS or count * self.coefficients.size > _HELD_VALUES:
            return self.parameters
        sums: Any = 0.0
        for batch in self.batches():
            members = Matrix([Piece(clusters[batch.rows].astype(np.uint16), count)])
            sums += batch.design.cross(members, batch.curvature, self.regression.threads)
        return float(ratio(((self.roots @ sums) ** 2).sum(axis=1), sums[:, 0]).sum(axis=1).mean())

    def batches(self) -> Iterator[Batch]:
        return _batches(self.regression, self.blocks, self.coefficients)

    def variances(self, batch: Batch) -> Floats:
        """Of the rows' weighted gradients, for screens: halfway between the family's and the residual's."""
        regression, (_, gradient, curvature, _) = self.regression, batch.local
        own = gradient**2 * (regression.size / max(self.residual_df, 1))
        weights = batch.weights**2 if regression.is_sampled else batch.weights
        return np.asarray((own + self.dispersion * curvature) * (weights / 2)[:, None])

    def with_blocks(self, blocks: Sequence[Block]) -> "Fit":
        """Fit other blocks, starting from what this fit knows of those that stay."""
        if list(blocks) == list(self.blocks):
            return self
        regression = self.regression
        is_new = np.repeat([block not in self.spans for block in blocks], [block.size for block in blocks])
        stay, new = np.flatnonzero(~is_new), np.flatnonzero(is_new)
        old = np.concatenate(
            [np.arange(len(self.precision))[self.spans[one]] for one in blocks if one in self.spans]
        )
        gram = np.empty((regression.outputs, len(is_new), len(is_new)))
        gram[:, stay[:, None], stay] = self.sums.gram[:, old[:, None], old]
        if len(new):
            border = self._border(blocks)
            gram[:, stay[:, None], new], gram[:, new[:, None], new] = border[0][:, old], border[1]
            gram[:, new[:, None], stay] = border[0][:, old].mT
        start = np.zeros((len(is_new), regression.outputs))
        start[stay] = self.coefficients[old]
        if len(old) < len(self.precision):  # The blocks that stay take over what they can of those that go.
            gone = np.setdiff1d(np.arange(len(self.precision)), old)
            pull = np.zeros_like(start)
            pull[stay] = _times(self.sums.gram[:, old[:, None], gone], self.coefficients[gone])
            if len(new):
                pull[new] = _times(border[0][:, gone].mT, self.coefficients[gone])
        else:
            pull = None
        least = _FINEST_NOISE * regression.null.dispersion
        return _fitted(regression, blocks, start, gram, self.dispersion, least, pull)

    def _border(self, blocks: Sequence[Block]) -> tuple[Floats, Floats]:
        """The information between this fit's blocks and the new ones, and among the new."""
        new, threads = [block for block in blocks if block not in self.spans], self.regression.threads
        across: Any = 0.0
        among: Any = 0.0
        for index, batch in enumerate(self.batches()):
            matrix, curvature = self.regression.matrix(new, index), batch.curvature
            across += batch.design.cross(matrix, curvature, threads)
            among += matrix.cross(matrix, curvature, threads)
        return across, among


def _fitted(
    regression: Regression,
    blocks: Sequence[Block],
    start: Floats,
    gram: Floats,
    dispersion: float,
    least: float,
    pull: Floats | None = None,
) -> Fit:
    """`gram` is the information near `start`, and `pull` a gradient to follow before any look at rows."""
    prior = np.concatenate([np.broadcast_to(1 / np.asarray(block.variances), block.size) for block in blocks])
    for _ in range(6):
        precision = np.full(len(prior), _RIDGE * gram[:, 0, 0].mean())
        if regression.family.scale != "identity":
            precision = np.maximum(precision, prior * dispersion)
        roots = _roots(gram, precision)
        if pull is not None:
            start, pull = start + _solved(roots, pull), None
        model = Model(
            regression.family, regression.observations(blocks, dispersion), precision[:, None] / dispersion
        )
        point = model.mode(start, partial(_solved, roots * math.sqrt(dispersion)), _TOLERANCE, 8)
        start, gradient = point.coefficients, point.gradient * dispersion
        sums = _sums(regression, blocks, start, with_gram=not regression.has_fixed_curvature)
        if regression.has_fixed_curvature:
            sums = sums._replace(gram=gram)
        else:
            gram, roots = sums.gram, _roots(sums.gram, precision)
        parameters = len(prior) - float(np.einsum("kij,kij,j->", roots, roots, precision)) / len(roots)
        before, dispersion = dispersion, regression.dispersion(sums, parameters, least)
        is_prior_stale = dispersion < before / 4 and regression.family.scale != "identity"
        if (_times(roots, gradient) ** 2).sum() < 100 * _TOLERANCE * dispersion and not is_prior_stale:
            break
    return Fit(regression, blocks, start, gradient, precision, roots, sums, parameters, dispersion)


def _batches(regression: Regression, blocks: Sequence[Block], coefficients: Floats) -> Iterator[Batch]:
    for rows, observed in zip(regression.spans, _Loaded(regression, blocks, 1.0), strict=False):
        yield Batch(rows, observed.design, observed.weights, observed.local(regression.family, coefficients))  # type: ignore[arg-type]


def _sums(regression: Regression, blocks: Sequence[Block], coefficients: Floats, *, with_gram: bool) -> _Sums:
    totals = np.zeros(4)
    gram: Any = 0.0
    for batch in _batches(regression, blocks, coefficients):
        loss, gradient, curvature, _ = batch.local
        squares = gradient[:, 0] ** 2
        pearson = squares / np.maximum(curvature[:, 0], 1e-300)
        totals += [batch.weights @ one for one in (2 * loss, pearson, squares, curvature[:, 0])]
        if with_gram:
            gram += batch.design.cross(batch.design, batch.curvature, regression.threads)
    deviance, pearson_sum, squares_sum, curvature_sum = totals.tolist()
    return _Sums(deviance, pearson_sum, squares_sum, curvature_sum, gram)


def _roots(gram: Floats, precision: Floats) -> Floats:
    roots = gram + np.diag(precision)
    for root in roots:
        root.flat[:: len(root) + 1] *= 1 + 1e-12
        upper, _ = lapack.dpotrf(root.T, overwrite_a=True)
        root[:] = lapack.dtrtri(upper, overwrite_c=True)[0].T
    return roots


def _solved(roots: Floats, vectors: Floats) -> Floats:
    return _times(roots.mT, _times(roots, vectors))


def _times(matrices: Floats, vectors: Floats) -> Floats:
    """Each output's matrix times its column of `vectors`."""
    return np.asarray((matrices @ vectors.T[:, :, None])[:, :, 0].T)
