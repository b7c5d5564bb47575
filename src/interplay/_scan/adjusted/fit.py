"""A generalised linear model of the response on some blocks, refitted as blocks come and go."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from interplay._arrays import Floats
from interplay._engine.matrix import Matrix, Piece
from interplay._scan.adjusted.information import Information
from interplay._scan.adjusted.regression import HELD_VALUES, Batch, Design, Estimate, Regression
from interplay._scan.adjusted.terms import INTERCEPT, Block
from interplay._stats.glm import Model
from interplay._stats.information import ratio

_FEW_CLUSTERS = 5000
_TOLERANCE, _ROUGH_TOLERANCE = 1e-3, 0.2  # of the log-likelihood; the second where passes are costly
_EXACT_TOLERANCE = 1e-10
_STEPS, _RENEWALS = 8, 6  # Newton steps with one information matrix, and how many of those
RIDGE = 1e-10  # of the total information: the levels of a column add up to the intercept
_FINEST_NOISE = 1e-5  # of the target's variance; under it lies the error of bins and splines


class Sums(NamedTuple):
    """Over the rows, with their weights."""

    deviance: float
    pearson: float
    squares: float  # of the rows' gradients
    curvature: float

    @classmethod
    def at(cls, estimate: Estimate) -> "Sums":
        totals = np.zeros(4)
        for batch in estimate.batches():
            loss, gradient, curvature, _ = batch.local
            squares = gradient[:, 0] ** 2
            pearson = squares / np.maximum(curvature[:, 0], 1e-300)
            totals += [batch.weights @ one for one in (2 * loss, pearson, squares, curvature[:, 0])]
        return cls(*totals.tolist())


@dataclass(frozen=True)
class Fit:
    estimate: Estimate
    information: Information
    gradient: Floats  # what is left of it
    precision: Floats  # of the priors, on the scale of the information
    roots: Floats  # for each output, the lower triangular R with R'R the inverse of the information
    sums: Sums
    parameters: float  # effective ones, for each output
    dispersion: float
    least_dispersion: float

    @classmethod
    def null(cls, regression: Regression) -> "Fit":
        """Of an intercept alone."""
        start = Estimate(Design(regression, [INTERCEPT]), np.zeros((1, regression.outputs)))
        if start.design.is_held:
            start = replace(start, locals=[batch.local for batch in start.batches()])
        # That of a target whose deviation is about its size.
        natural = (
            1.0
            if regression.has_fixed_curvature
            else regression.mean[0] ** (2 - (regression.family.power or 0))
        )
        least = _FINEST_NOISE**2 * natural
        dispersion = _dispersion(regression, Sums.at(start), 1, least)
        fit = _fitted(Information.of(start), start.coefficients, dispersion, least)
        return replace(fit, least_dispersion=max(_FINEST_NOISE * fit.dispersion, least))

    @classmethod
    def near(cls, start: Estimate, dispersion: float, least_dispersion: float) -> "Fit":
        """From coefficients that were kept of an earlier one."""
        return _fitted(Information.of(start), start.coefficients, dispersion, least_dispersion)

    @classmethod
    def exact(cls, regression: Regression, blocks: Sequence[Block]) -> "Fit":
        """By maximum likelihood, with no priors, to the last digits that matter."""
        null, design = cls.null(regression), Design(regression, blocks)
        start = Estimate(design, np.zeros((design.size, regression.outputs)))
        dispersions = null.dispersion, null.least_dispersion
        return _fitted(Information.of(start), start.coefficients, *dispersions, is_exact=True)

    @property
    def regression(self) -> Regression:
        return self.estimate.design.regression

    @property
    def blocks(self) -> Sequence[Block]:
        return self.estimate.design.blocks

    @property
    def spans(self) -> dict[Block, slice]:
        return self.estimate.design.spans

    @property
    def coefficients(self) -> Floats:
        return self.estimate.coefficients

    @property
    def deviance(self) -> float:
        return self.sums.deviance

    @property
    def residual_df(self) -> float:
        return max(self.regression.size - self.parameters, 0.0)

    @cached_property
    def between_clusters(self) -> float:
        """How many parameters go to fitting the clusters' means."""
        clusters, count = self.regression.response.clusters, self.regression.response.cluster_count
        if clusters is None or count > _FEW_CLUSTERS or count * self.coefficients.size > HELD_VALUES:
            return self.parameters
        sums: Any = 0.0
        for index, batch in enumerate(self.batches()):
            members = Matrix([Piece(clusters[batch.rows].astype(np.uint16), count)])
            sums += batch.design.cross(members, self.information.curvature(index), self.regression.threads)
        return float(ratio(((self.roots @ sums) ** 2).sum(axis=1), sums[:, 0]).sum(axis=1).mean())

    @cached_property
    def cluster_correlation(self) -> float:
        """Of the residuals of two rows in a cluster."""
        found = self.regression.design_effect((one.local.gradient, one.weights) for one in self.batches())
        most = self.regression.design_effect(
            (np.sqrt(one.local.curvature), one.weights) for one in self.batches()
        )
        return min((found - 1) / max(most - 1, 1e-9), 1.0)

    def batches(self) -> Iterator[Batch]:
        return self.estimate.batches()

    def variances(self, batch: Batch) -> Floats:
        """Of the rows' weighted gradients, for screens: halfway between the family's and the residual's."""
        regression, (_, gradient, curvature, _) = self.regression, batch.local
        own = gradient**2 * (regression.size / max(self.residual_df, 1))
        weights = batch.weights**2 if regression.is_sampled else batch.weights
        return np.asarray((own + self.dispersion * curvature) * (weights / 2)[:, None])

    def knowing(self, blocks: Sequence[Block]) -> "Fit":
        """The same fit, from which smaller ones can test `blocks` with less work."""
        return replace(self, information=self.information.knowing(blocks))

    def with_blocks(self, blocks: Sequence[Block]) -> "Fit":
        """Fit other blocks. Those that stay start from here, and take over what they can of those that go."""
        if list(blocks) == list(self.blocks):
            return self
        both = self.information.extended([block for block in blocks if block not in self.spans])
        start = np.pad(self.coefficients, ((0, both.design.size - len(self.coefficients)), (0, 0)))
        places = both.design.places(blocks)
        gone = start.copy()
        gone[places] = 0
        pull = _times(both.gram, gone)[places]
        return _fitted(both.restricted(blocks), start[places], self.dispersion, self.least_dispersion, pull)


def _fitted(
    information: Information,
    start: Floats,
    dispersion: float,
    least: float,
    pull: Floats | float = 0.0,
    *,
    is_exact: bool = False,
) -> Fit:
    """`pull` is a gradient to follow before any look at the rows."""
    design, regression = information.design, information.design.regression
    has_priors = regression.family.scale != "identity" and not is_exact
    priors = np.concatenate(
        [np.broadcast_to(1 / np.asarray(one.variances), one.size) for one in design.blocks]
    )
    priors = priors * regression.rows_per_observation
    tolerance = _EXACT_TOLERANCE if is_exact else _TOLERANCE if design.is_cheap else _ROUGH_TOLERANCE
    # Where an estimate runs off to infinity, each step leaves the information matrix far behind.
    steps, renewals = (2, _STEPS * _RENEWALS // 2) if is_exact else (_STEPS, _RENEWALS)
    for _ in range(renewals):
        precision = np.maximum(RIDGE * information.gram[:, 0, 0].mean(), has_priors * priors * dispersion)
        roots = _roots(information.gram, precision)
        start, pull = start + _solved(roots, np.broadcast_to(pull, start.shape)), 0.0
        model = Model(regression.family, design.observations(dispersion), precision[:, None] / dispersion)
        solve = partial(_solved, roots * np.sqrt(dispersion))
        point = model.mode(start, solve, tolerance, steps)
        start, gradient = point.coefficients, point.gradient * dispersion

        estimate = Estimate(design, start, point.locals)
        if (renewed := information.near(estimate, exactly=is_exact)) is not information:
            information, roots = renewed, _roots(renewed.gram, precision)
        parameters = len(priors) - float(np.einsum("kij,kij,j->", roots, roots, precision)) / len(roots)
        sums, before = Sums.at(estimate), dispersion
        dispersion = _dispersion(regression, sums, parameters, least)
        has_converged = (_times(roots, gradient) ** 2).sum() < tolerance * dispersion
        if has_converged and not (has_priors and dispersion < before / 4):
            break
    return Fit(estimate, information, gradient, precision, roots, sums, parameters, dispersion, least)


def _dispersion(regression: Regression, sums: Sums, parameters: float, least: float) -> float:
    """A ratio of sums, which a claim on a tiny exposure cannot decide as it does Pearson's mean."""
    if regression.family.has_classes:
        return 1.0
    estimate = sums.squares / sums.curvature * regression.size / max(regression.size - parameters, 1)
    return max(estimate, 1.0 if regression.is_count else least)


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
