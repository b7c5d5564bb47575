"""Fit all blocks together, and learn their prior variances from the marginal likelihood.

The mode is found by Newton's method. Laplace's approximation around it says how many parameters each part
really uses, and MacKay's update turns that into a new variance. So nothing is cross-validated.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import lapack

from interplay._arrays import Floats
from interplay._data.response import Response
from interplay._models.additive.design import Design
from interplay._models.additive.priors import Block, intercept_block
from interplay._models.counting import weights_of
from interplay._stats.families import Local
from interplay._stats.glm import Model, Observations

_FLAT_VARIANCE = 400.0  # for the intercept
_INITIAL_VARIANCE = 0.3
_VARIANCE_RANGE = 1e-9, 1e4
_MOST_RISE = 10.0
_LEAST_DISPERSION = 1e-10  # of a standardised target
_MAIN_PRIOR_DF, _JOINT_PRIOR_DF = 1.0, 0.5  # of the hyperprior on a variance
_SHARED_BETWEEN_CLASSES = 0.7  # Rival classes each count a parameter that is really one contrast.


class Posterior:
    """It starts with the intercept alone. Scores are in units of `scale`, and count from `start`."""

    def __init__(self, response: Response) -> None:
        self.family, self.outputs, self.weights = response.family, response.outputs, weights_of(response)
        offset = np.zeros((response.rows, 1)) if response.offset is None else response.offset[:]
        self.target, offset, self.scale = self.family.standardized(response.actual(), offset, self.weights)
        self.start = self.family.start(self.target, offset, self.weights)
        self.offset = offset + self.start
        # behind the dispersion, which for classes is one
        self.observations = None if self.family.has_classes else float(self.weights.sum())
        self.design = Design([intercept_block(response.rows)])
        self.variances: Floats = np.array([_FLAT_VARIANCE])  # of each part
        self.coefficients = np.zeros((1, self.outputs))
        self.local: Local = self.family.local(self.target, self.offset + np.zeros_like(self.target))
        self.dispersion = 1.0
        self.effective_df = np.zeros(1)  # of each part
        self.inverse_factors = np.empty((0, 0, 0))  # per output, R with R'R the posterior covariance
        self._estimate_dispersion()

    @property
    def kinds(self) -> list[str]:
        return [kind for block in self.design.blocks for kind in block.kinds]

    @property
    def sizes(self) -> list[int]:
        return [size for block in self.design.blocks for size in block.sizes]

    def weighted(self, values: Floats) -> Floats:
        return values * (self.weights / self.dispersion)[:, None]

    def derivatives(self) -> Floats:
        """Each row's weighted gradients, then its curvatures."""
        return self.weighted(np.hstack([self.local.gradient, self.local.curvature]))

    def add(self, blocks: Sequence[Block], variances: Sequence[float] = ()) -> None:
        variances = variances or [_INITIAL_VARIANCE for block in blocks for _ in block.kinds]
        self.design = Design([*self.design.blocks, *blocks])
        self.variances = np.append(self.variances, variances)
        self.coefficients = np.pad(
            self.coefficients, ((0, self.design.size - len(self.coefficients)), (0, 0))
        )

    def keep(self, kept: Sequence[bool]) -> None:
        blocks = self.design.blocks
        parts = np.repeat(kept, [len(block.sizes) for block in blocks])
        self.coefficients = self.coefficients[np.repeat(kept, [block.size for block in blocks])]
        self.variances, self.effective_df = self.variances[parts], self.effective_df[parts]
        self.design = Design([block for block, stays in zip(blocks, kept, strict=True) if stays])
        scores = self.offset + self.design.scores(self.coefficients)
        self.local = self.family.local(self.target, scores)

    def fit(self, updates: int) -> None:
        """Find the mode, with up to `updates` updates of the variances on the way."""
        self.factorize()
        self._find_mode()
        for _ in range(updates):
            self.factorize()
            change = self._update_variances()
            self._estimate_dispersion()
            self._find_mode()
            if change < 0.5:
                break

    def factorize(self) -> None:
        """Between classes the Hessian is taken as zero, here alone: that serves to precondition and count."""
        precision = np.repeat(1 / self.variances, self.sizes)
        self.inverse_factors = np.empty((self.outputs, len(precision), len(precision)))
        for output, curvature in enumerate(self.weighted(self.local.curvature).T):
            hessian = self.design.gram(curvature)
            hessian.flat[:: len(hessian) + 1] = hessian.diagonal() * (1 + 1e-10) + precision
            upper, _ = lapack.dpotrf(hessian.T, overwrite_a=True)
            self.inverse_factors[output] = lapack.dtrtri(upper, overwrite_c=True)[0].T
        shrunk = precision * np.einsum("kij,kij->j", self.inverse_factors, self.inverse_factors)
        df = np.add.reduceat(self.outputs - shrunk, np.cumsum([0, *self.sizes[:-1]]))
        self.effective_df = np.maximum(df, 1e-9) * (_SHARED_BETWEEN_CLASSES if self.outputs > 1 else 1)

    def _find_mode(self) -> None:
        def solve(gradient: Floats) -> Floats:
            factors = self.inverse_factors
            return np.asarray(np.matmul(factors.mT, factors @ gradient.T[:, :, None])[:, :, 0].T)

        rows = Observations(self.design, self.target, self.weights / self.dispersion, self.offset)
        model = Model(self.family, [rows], np.repeat(1 / self.variances, self.sizes)[:, None])
        self.coefficients, _, _, (self.local,) = model.mode(self.coefficients, solve, tolerance=0.5, steps=12)

    def _update_variances(self) -> float:
        """Return roughly what the update adds to the log marginal likelihood."""
        squares = np.add.reduceat((self.coefficients**2).sum(axis=1), np.cumsum([0, *self.sizes[:-1]]))
        kinds = np.array(self.kinds)
        variances = np.full(len(kinds), _FLAT_VARIANCE)
        for kind in set(self.kinds) - {"intercept"}:
            # A part that the rows say little about leans on the typical part of its kind.
            alike = kinds == kind
            own = np.maximum(squares[alike] / self.effective_df[alike], _VARIANCE_RANGE[0])
            weights = np.minimum(self.effective_df[alike], 1)
            typical = np.exp(weights @ np.log(own) / weights.sum())
            prior_df = _JOINT_PRIOR_DF if kind.startswith("order") else _MAIN_PRIOR_DF
            variances[alike] = (squares[alike] + prior_df * typical) / (self.effective_df[alike] + prior_df)
        variances = np.minimum(variances, _MOST_RISE * self.variances).clip(*_VARIANCE_RANGE)
        change = self.effective_df @ np.log(variances / self.variances) ** 2 / 4
        self.variances = variances
        return float(change)

    def _estimate_dispersion(self) -> None:
        """For counts too: over-dispersion would otherwise attract terms that are noise."""
        if count := self.observations:
            pearson = float(self.weights @ (self.local.gradient**2 / self.local.curvature)[:, 0])
            self.dispersion = max(
                pearson / max(count - float(self.effective_df.sum()), count / 10), _LEAST_DISPERSION
            )
