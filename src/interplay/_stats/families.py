"""Likelihoods. Scores, on the link's scale, are arrays (rows, outputs); two classes need only one output."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, xlogy

from interplay._arrays import Floats
from interplay._errors import InputError

_LARGEST_LOG = 300.0


class Local(NamedTuple):
    """A likelihood around some scores, for rows of weight one and a dispersion of one."""

    loss: Floats  # (rows,): half the deviance
    gradient: Floats  # of the log-likelihood
    curvature: Floats  # the diagonal of each row's expected Hessian
    shares: Floats | None = None  # the classes' probabilities, which give the rest of that Hessian


class Family(ABC):
    name: ClassVar[str]
    least_dispersion: ClassVar[float | None] = None  # None: it is one
    takes_exposure: ClassVar[bool] = False

    @abstractmethod
    def mean(self, scores: Floats) -> Floats: ...

    @abstractmethod
    def link(self, mean: Floats) -> Floats: ...

    @abstractmethod
    def local(self, target: Floats, scores: Floats) -> Local:
        """`target` is shaped like the scores: for classes, an indicator of each."""

    def start(self, target: Floats, offset: Floats, weights: Floats) -> Floats:
        """An intercept near the best one."""
        mean = np.average(target, axis=0, weights=weights)
        return np.asarray(self.link(mean) - np.average(offset, axis=0, weights=weights))

    def checked(self, values: NDArray[Any]) -> Floats:
        """A numeric target."""
        try:
            numbers = values.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"y must hold numbers ({error}). For labels, use a classifier.") from None
        if not np.isfinite(numbers).all():
            raise InputError("y holds a missing (NaN) or infinite value. Drop those rows.")
        return numbers


class Binomial(Family):
    name = "binomial"

    def mean(self, scores: Floats) -> Floats:
        return np.asarray(expit(scores))

    def link(self, mean: Floats) -> Floats:
        return np.log(mean / (1 - mean))

    def local(self, target: Floats, scores: Floats) -> Local:
        odds = np.exp(-np.abs(scores))
        smaller = odds / (1 + odds)
        loss = np.log1p(odds) + np.maximum(scores, 0) - target * scores
        mean = np.where(scores > 0, 1 - smaller, smaller)
        return Local(loss[:, 0], target - mean, smaller * (1 - smaller))


class Multinomial(Family):
    name = "multinomial"

    def mean(self, scores: Floats) -> Floats:
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def link(self, mean: Floats) -> Floats:
        return np.log(mean)

    def local(self, target: Floats, scores: Floats) -> Local:
        shares = self.mean(scores)
        loss = -np.log(np.maximum(np.einsum("ij,ij->i", target, shares), 1e-300))
        return Local(loss, target - shares, shares * (1 - shares), shares)


class Gaussian(Family):
    name = "gaussian"
    least_dispersion = 1e-10  # The target has been scaled to vary by about one.

    def mean(self, scores: Floats) -> Floats:
        return scores

    def link(self, mean: Floats) -> Floats:
        return mean

    def local(self, target: Floats, scores: Floats) -> Local:
        residual = target - scores
        return Local(residual[:, 0] ** 2 / 2, residual, np.ones_like(scores))


class _LogLink(Family):
    takes_exposure = True
    takes_zero: ClassVar[bool]

    def start(self, target: Floats, offset: Floats, weights: Floats) -> Floats:
        return np.asarray(np.log(weights @ target / (weights @ self.mean(offset))))

    def checked(self, values: NDArray[Any]) -> Floats:
        numbers = super().checked(values)
        if numbers.min() < 0 or (numbers.max() if self.takes_zero else numbers.min()) == 0:
            wanted = "zero or more, and not all zero" if self.takes_zero else "above zero"
            raise InputError(f"y holds {numbers.min():g}, but the {self.name} family needs values {wanted}.")
        return numbers

    def mean(self, scores: Floats) -> Floats:
        return np.asarray(np.exp(scores.clip(-_LARGEST_LOG, _LARGEST_LOG)))

    def link(self, mean: Floats) -> Floats:
        return np.log(mean)


class Poisson(_LogLink):
    """Counts that vary more than Poisson's law allows would otherwise attract terms that are noise."""

    name = "poisson"
    takes_zero = True
    least_dispersion = 1e-6

    def local(self, target: Floats, scores: Floats) -> Local:
        mean = self.mean(scores)
        return Local((xlogy(target, target / mean) - target + mean)[:, 0], target - mean, mean)


class Gamma(_LogLink):
    name = "gamma"
    takes_zero = False
    least_dispersion = 1e-10

    def local(self, target: Floats, scores: Floats) -> Local:
        lift = target / self.mean(scores)
        return Local((lift - 1 - np.log(lift))[:, 0], lift - 1, np.ones_like(scores))


FAMILIES = {family.name: family for family in (Binomial(), Multinomial(), Gaussian(), Poisson(), Gamma())}
