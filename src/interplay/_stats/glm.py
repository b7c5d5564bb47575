"""The one solver of penalised generalised linear models over rows: Newton steps by conjugate gradients.

It sees a design only as a linear map, and the rows in batches, so its memory need not grow with them.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from interplay._arrays import Floats
from interplay._stats.families import Family, Local

_MOST_GRADIENT_STEPS, _MOST_HALVINGS = 10, 12


class LinearMap(Protocol):
    def scores(self, coefficients: Floats) -> Floats:
        """From (coefficients, outputs) to (rows, outputs)."""

    def pull_back(self, values: Floats) -> Floats:
        """The transpose of `scores`."""


class Observations(NamedTuple):
    design: LinearMap
    target: Floats  # (rows, outputs)
    weights: Floats  # (rows,), divided by the dispersion
    offset: Floats  # added to the scores

    def local(self, family: Family, coefficients: Floats) -> Local:
        return family.local(self.target, self.offset + self.design.scores(coefficients))


class Point(NamedTuple):
    """Some coefficients, and the penalised likelihood there."""

    coefficients: Floats
    loss: float  # half the deviance, plus the penalty
    gradient: Floats  # of the penalised log-likelihood
    locals: list[Local]  # of each batch, if they are held in a list


class Model(NamedTuple):
    """`batches` is a list, or any other sequence that loads them as they are asked for."""

    family: Family
    batches: Sequence[Observations]
    precision: Floats  # (coefficients, 1): of independent Gaussian priors around zero

    def at(self, coefficients: Floats) -> Point:
        gradient = -self.precision * coefficients
        loss, held = -float((gradient * coefficients).sum()) / 2, []
        for batch in self.batches:
            local = batch.local(self.family, coefficients)
            loss += float(batch.weights @ local.loss)
            gradient += batch.design.pull_back(local.gradient * batch.weights[:, None])
            if isinstance(self.batches, list):
                held.append(local)
        return Point(coefficients, loss, gradient, held)

    def mode(self, start: Floats, solve: Callable[[Floats], Floats], tolerance: float, steps: int) -> Point:
        """Step until one promises less than `tolerance`. `solve` divides by a matrix near the Hessian."""
        point = self.at(start)
        for _ in range(steps):
            if (point.gradient * solve(point.gradient)).sum() < tolerance / 100:
                break
            step = self._newton_step(point, solve)
            promised = float((point.gradient * step).sum()) / 2
            trials = (self.at(point.coefficients + step / 2**halving) for halving in range(_MOST_HALVINGS))
            better = _first_below(point.loss, trials) if step.any() else None
            point = better or point
            if better is None or promised < tolerance:
                break
        return point

    def _newton_step(self, point: Point, solve: Callable[[Floats], Floats]) -> Floats:
        step, direction = np.zeros_like(point.gradient), np.zeros_like(point.gradient)
        residual, first, previous = point.gradient, 0.0, np.inf
        for turn in range(_MOST_GRADIENT_STEPS):
            solved = solve(residual)
            norm = float((residual * solved).sum())
            first = first if turn else norm
            if norm <= 0.01 * first + 1e-12:
                break
            direction, previous = solved + norm / previous * direction, norm
            product = sum(self._hessians_times(point, direction), self.precision * direction)
            length = norm / (direction * product).sum()
            step, residual = step + length * direction, residual - length * product
        return step

    def _hessians_times(self, point: Point, direction: Floats) -> Iterator[Floats]:
        for index, batch in enumerate(self.batches):
            local = point.locals[index] if point.locals else batch.local(self.family, point.coefficients)
            bent = local.hessian_times(batch.design.scores(direction))
            yield batch.design.pull_back(bent * batch.weights[:, None])


def _first_below(loss: float, trials: Iterable[Point]) -> Point | None:
    return next((trial for trial in trials if trial.loss <= loss), None)
