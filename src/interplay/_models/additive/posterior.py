"""Fit all blocks together, and learn their prior variances from the marginal likelihood.

The mode is found by Newton's method. Laplace's approximation around it says how many parameters each part
really uses, and MacKay's update turns that into a new variance. So nothing is cross-validated.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from interplay._arrays import Floats
from interplay._models.additive.design import Design
from interplay._models.additive.priors import Block
from interplay._stats.families import Family, Local
from interplay._stats.glm import Model, Observations

FLAT_VARIANCE = 400.0  # for the intercept
_VARIANCE_RANGE = 1e-9, 1e4
_MOST_RISE = 10.0
_MAIN_PULL, _JOINT_PULL = 1.0, 0.5  # parameters' worth
_SHARED_BETWEEN_CLASSES = 0.7  # Rival classes each count a parameter that is really one contrast.


@dataclass(frozen=True)
class Problem:
    family: Family
    target: Floats  # (rows, outputs)
    weights: Floats  # (rows,)
    offset: Floats  # added to the scores
    observations: float  # for the dispersion


class Posterior:
    def __init__(self, problem: Problem, blocks: Sequence[Block], variances: Floats) -> None:
        self.problem = problem
        self.outputs = problem.target.shape[1]
        self.design = Design(blocks)
        self.variances = variances  # of each part
        self.coefficients = np.zeros((self.design.size, self.outputs))
        self.local: Local = problem.family.local(
            problem.target, problem.offset + np.zeros_like(problem.target)
        )
        self.dispersion = 1.0
        self.used = np.zeros(len(variances))  # each part's effective number of parameters
        self.roots = np.empty((0, 0, 0))  # per output, R with R'R the coefficients' covariance
        self._estimate_dispersion()

    @property
    def kinds(self) -> list[str]:
        return [kind for block in self.design.blocks for kind in block.kinds]

    @property
    def sizes(self) -> list[int]:
        return [size for block in self.design.blocks for size in block.sizes]

    def weighted(self, values: Floats) -> Floats:
        return values * (self.problem.weights / self.dispersion)[:, None]

    def add(self, blocks: Sequence[Block], variances: Sequence[float]) -> None:
        self.design = Design([*self.design.blocks, *blocks])
        self.variances = np.append(self.variances, variances)
        self.coefficients = np.pad(
            self.coefficients, ((0, self.design.size - len(self.coefficients)), (0, 0))
        )

    def keep(self, kept: Sequence[bool]) -> None:
        blocks = self.design.blocks
        parts = np.repeat(kept, [len(block.sizes) for block in blocks])
        self.coefficients = self.coefficients[np.repeat(kept, [block.size for block in blocks])]
        self.variances, self.used = self.variances[parts], self.used[parts]
        self.design = Design([block for block, stays in zip(blocks, kept, strict=True) if stays])
        scores = self.problem.offset + self.design.scores(self.coefficients)
        self.local = self.problem.family.local(self.problem.target, scores)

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
        self.roots = np.empty((self.outputs, len(precision), len(precision)))
        for output, curvature in enumerate(self.weighted(self.local.curvature).T):
            hessian = self.design.gram(curvature)
            hessian.flat[:: len(hessian) + 1] = hessian.diagonal() * (1 + 1e-10) + precision
            upper, _ = lapack.dpotrf(hessian.T, overwrite_a=True)
            self.roots[output] = lapack.dtrtri(upper, overwrite_c=True)[0].T
        unused = precision * np.einsum("kij,kij->j", self.roots, self.roots)
        used = np.add.reduceat(self.outputs - unused, np.cumsum([0, *self.sizes[:-1]]))
        self.used = np.maximum(used, 1e-9) * (_SHARED_BETWEEN_CLASSES if self.outputs > 1 else 1)

    def _find_mode(self) -> None:
        def solve(gradient: Floats) -> Floats:
            return np.asarray(np.matmul(self.roots.mT, self.roots @ gradient.T[:, :, None])[:, :, 0].T)

        problem = self.problem
        rows = Observations(self.design, problem.target, problem.weights / self.dispersion, problem.offset)
        model = Model(problem.family, [rows], np.repeat(1 / self.variances, self.sizes)[:, None])
        self.coefficients, _, _, (self.local,) = model.mode(self.coefficients, solve, tolerance=0.5, steps=12)

    def _update_variances(self) -> float:
        """Return roughly what the update adds to the log marginal likelihood."""
        squares = np.add.reduceat((self.coefficients**2).sum(axis=1), np.cumsum([0, *self.sizes[:-1]]))
        kinds = np.array(self.kinds)
        variances = np.full(len(kinds), FLAT_VARIANCE)
        for kind in set(self.kinds) - {"intercept"}:
            # A part that the rows say little about leans on the typical part of its kind.
            alike = kinds == kind
            own = np.maximum(squares[alike] / self.used[alike], _VARIANCE_RANGE[0])
            say = np.minimum(self.used[alike], 1)
            typical = np.exp(say @ np.log(own) / say.sum())
            pull = _JOINT_PULL if kind.startswith("order") else _MAIN_PULL
            variances[alike] = (squares[alike] + pull * typical) / (self.used[alike] + pull)
        variances = np.minimum(variances, _MOST_RISE * self.variances).clip(*_VARIANCE_RANGE)
        change = self.used @ np.log(variances / self.variances) ** 2 / 4
        self.variances = variances
        return float(change)

    def _estimate_dispersion(self) -> None:
        least, weights = self.problem.family.least_dispersion, self.problem.weights
        if least is not None:
            pearson = float(weights @ (self.local.gradient**2 / self.local.curvature)[:, 0])
            count = self.problem.observations
            self.dispersion = max(pearson / max(count - float(self.used.sum()), count / 10), least)
