"""The rows as a regression sees them: the response and a design, batch by batch, in bounded memory."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from interplay._arrays import Floats
from interplay._data.response import Response
from interplay._data.table import spans_of
from interplay._engine.matrix import Matrix, Piece
from interplay._scan.adjusted.terms import Block
from interplay._stats.families import FAMILIES, Local
from interplay._stats.glm import Observations
from interplay._stats.hazards import RiskSets
from interplay._threads import checkpoint

HELD_VALUES = 1 << 24  # Up to here, the rows' values are kept between passes.
_BATCH_ROWS, _BATCH_SCORES = 1 << 15, 1 << 20
_FEWEST_ROWS = 256
_CHEAP = 3e8  # multiplications in an information matrix


class Regression:
    """The response as a fit sees it: sampling weights average one, and a Gaussian target varies by one."""

    def __init__(self, response: Response, threads: int) -> None:
        self.response, self.family, self.threads = response, response.family, threads
        self.rows, self.outputs = response.rows, response.outputs
        self.spans = spans_of(self.rows, min(_BATCH_ROWS, _BATCH_SCORES // self.outputs))
        if response.times is not None:  # Risk sets reach over all rows.
            self.spans = [slice(0, self.rows)]
        self.is_sampled = response.weighting == "weight"
        self.has_fixed_curvature = self.family.power in (0, 2)
        self.is_count = self.family.power == 1
        self.unit, self._weight_scale, self._start = 1.0, 1.0, np.zeros(self.outputs)

        total, squares, events, largest = 0.0, 0.0, 0.0, 0.0
        target_sum, known_sum = np.zeros((2, self.outputs))
        is_known = response.offset is not None or response.prediction is not None
        for target, weights, offset in map(self.observed, self.spans):
            total, squares = total + weights.sum(), squares + float(weights @ weights)
            target_sum += weights @ target
            known_sum += (
                weights @ self.family.mean(offset)
                if is_known
                else weights.sum() * self.family.mean(offset[:1])[0]
            )
            events += float(weights @ (target[:, 0] != 0))
            self.is_count = self.is_count and not (target % 1).any()
            largest = max(largest, abs(target).max())

        # What the rows are worth: frequencies count, and uneven sampling weights count for less.
        self.size = total**2 / squares if self.is_sampled else total
        self._weight_scale = self.rows / total if self.is_sampled else 1.0
        self.total, self.mean = total * self._weight_scale, target_sum / total
        # Held-out rows may lack a class.
        mean = self.mean.clip(1e-12, 1 - 1e-12) if self.family.has_classes else self.mean
        self._start = self.family.link(mean) - self.family.link(known_sum / total)
        # Where events are rare, it is they that limit how much can be fitted.
        rare = 1 - self.mean.max() if self.outputs > 1 else events / total
        rare = min(rare, 1 - rare) if self.family.name == "binomial" else rare
        self.telling_rows = self.size * min(1.0, 3 * rare) / max(self.outputs - 1, 1)
        self.rows_per_observation = 1.0
        if response.clusters is not None:  # A main effect must not bend to fit the clusters one by one.
            means = (
                (y - self.family.mean(offset), weights)
                for y, weights, offset in map(self.observed, self.spans)
            )
            self.rows_per_observation = self.design_effect(means)
            self.telling_rows /= self.rows_per_observation
        if self.family.scale == "identity":
            variance = sum(w @ (y - offset)[:, 0] ** 2 for y, w, offset in map(self.observed, self.spans))
            self.unit = max(math.sqrt(variance / self.total), 1e-9 * largest)
        if response.times is not None:
            target, weights, _ = self.observed(self.spans[0])
            self.family = RiskSets(response.times[:], target[:, 0], weights, are_counts=not self.is_sampled)

    def on(self, response: Response) -> "Regression":
        """Other rows, in which this one's coefficients mean the same."""
        other = Regression(replace(response, family=self.response.family), self.threads)
        other.unit, other._start = self.unit, self._start
        return other

    def as_counts(self) -> "Regression":
        """With rows that stand alone. A time becomes an exposure: the hazard that it has with no columns."""
        if self.response.times is None:
            return self
        target, _, offset = self.observed(self.spans[0])
        expected = self.family.local(target, offset).curvature
        known = np.log(np.maximum(expected, 1e-6 * expected[expected > 0].min()))
        return Regression(
            replace(self.response, family=FAMILIES["poisson"], times=None, offset=known), self.threads
        )

    def fits_at_once(self, parameters: int) -> int:
        """How many threads can each hold a fit of their own. In a large table they share one instead."""
        values = self.outputs * (4 * parameters**2 + 32 * self.rows)
        return max(min(self.threads, 2 * HELD_VALUES // values), 1)

    def design_effect(self, batches: Iterable[tuple[Floats, Floats]]) -> float:
        """By what factor clusters raise the variance of a sum. A batch has values and their weights."""
        assert self.response.clusters is not None
        by_cluster, by_row = np.zeros((self.response.cluster_count, self.outputs)), 0.0
        for rows, (values, weights) in zip(self.spans, batches, strict=True):
            np.add.at(by_cluster, self.response.clusters[rows], values * weights[:, None])
            by_row += float((weights**2 if self.is_sampled else weights) @ (values**2).sum(axis=1))
        return max(float((by_cluster**2).sum()) / max(by_row, 1e-300), 1.0)

    def observed(self, rows: slice) -> tuple[Floats, Floats, Floats]:
        """The target, the weights and the offset, which holds a first guess at the intercept."""
        response, size = self.response, rows.stop - rows.start
        offset = np.zeros((size, self.outputs)) if response.offset is None else response.offset[rows]
        if response.prediction is not None:
            offset = self.family.link(response.prediction[rows])
        return response.actual(rows) / self.unit, self.weights(rows), (offset + self._start) / self.unit

    def weights(self, rows: slice) -> Floats:
        weights = self.response.weights
        return np.ones(rows.stop - rows.start) if weights is None else weights[rows] * self._weight_scale


class Design:
    """Some blocks side by side. Their rows are held where they fit, and are otherwise made in each pass."""

    def __init__(self, regression: Regression, blocks: Sequence[Block], like: "Design | None" = None) -> None:
        self.regression, self.blocks = regression, blocks
        starts = [0, *accumulate(block.size for block in blocks)]
        self.size = starts[-1]
        self.spans = {block: slice(*ends) for block, ends in zip(blocks, pairwise(starts), strict=True)}
        # A main effect holds only a code of two bytes for each row.
        width = sum(block.width if len(block.columns) > 1 else 0.25 for block in blocks)
        self.is_held = regression.rows * (width + 8 * regression.outputs) <= HELD_VALUES
        self.is_cheap = regression.rows * regression.outputs * sum(one.cost for one in blocks) ** 2 <= _CHEAP
        self._pieces: dict[Block, list[Piece]] = {}
        for block in blocks if self.is_held else ():
            known = like._pieces.get(block) if like else None
            self._pieces[block] = known or [block.piece(rows) for rows in regression.spans]

    def places(self, blocks: Sequence[Block]) -> Any:
        every = np.arange(self.size)
        return np.concatenate([every[:0], *(every[self.spans[block]] for block in blocks)])

    def matrix(self, index: int) -> Matrix:
        checkpoint()
        if self.is_held:
            return Matrix([self._pieces[block][index] for block in self.blocks])
        return matrix_of(self.blocks, self.regression.spans[index])

    def observations(self, dispersion: float) -> Sequence[Observations]:
        loaded = _Loaded(self, dispersion)
        return list(loaded) if self.is_held else loaded


def matrix_of(blocks: Sequence[Block], rows: slice) -> Matrix:
    return Matrix([block.piece(rows) for block in blocks])


@dataclass(frozen=True)
class _Loaded(Sequence[Observations]):
    design: Design
    dispersion: float

    def __len__(self) -> int:
        return len(self.design.regression.spans)

    def __getitem__(self, index: Any) -> Any:
        regression = self.design.regression
        target, weights, offset = regression.observed(regression.spans[index])
        return Observations(self.design.matrix(index), target, weights / self.dispersion, offset)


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
        if len(self.weights) <= max(most_rows, _FEWEST_ROWS):
            yield self
            return
        loss, gradient, curvature, shares = self.local
        for part in spans_of(len(self.weights), max(most_rows, _FEWEST_ROWS)):
            yield Batch(
                slice(self.rows.start + part.start, self.rows.start + part.stop),
                Matrix([piece.part(part) for piece in self.design.pieces]),
                self.weights[part],
                Local(loss[part], gradient[part], curvature[part], None if shares is None else shares[part]),
            )


@dataclass(frozen=True)
class Estimate:
    """Some coefficients of a design, and the likelihood of each row there."""

    design: Design
    coefficients: Floats  # (the design's size, outputs)
    locals: Sequence[Local] = field(default=())  # of each batch, if they are held

    def batch(self, index: int) -> Batch:
        regression, matrix = self.design.regression, self.design.matrix(index)
        rows = regression.spans[index]
        if self.locals:
            return Batch(rows, matrix, regression.weights(rows), self.locals[index])
        target, weights, offset = regression.observed(rows)
        local = regression.family.local(target, offset + matrix.scores(self.coefficients))
        return Batch(rows, matrix, weights, local)

    def batches(self) -> Iterator[Batch]:
        return map(self.batch, range(len(self.design.regression.spans)))
