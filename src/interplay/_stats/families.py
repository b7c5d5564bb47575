"""Likelihoods. Scores, on the link's scale, are arrays (rows, outputs); two classes need only one output."""

from abc import ABC, abstractmethod
from numbers import Real
from typing import ClassVar, Literal, NamedTuple, TypeAlias

import numpy as np
from scipy.special import expit, xlogy

from interplay._arrays import Flags, Floats
from interplay._errors import InputError

FamilyName: TypeAlias = Literal["binomial", "multinomial", "gaussian", "poisson", "gamma", "tweedie"]

_LARGEST_LOG = 300.0


class Local(NamedTuple):
    """A likelihood around some scores, for rows of weight one and a dispersion of one."""

    loss: Floats  # (rows,): half the deviance
    gradient: Floats  # of the log-likelihood
    curvature: Floats  # the diagonal of each row's expected Hessian
    shares: Floats | None = None  # the classes' probabilities, which give the rest of that Hessian

    def hessian_times(self, change: Floats) -> Floats:
        if self.shares is None:
            return self.curvature * change
        return np.asarray(self.shares * (change - np.einsum("ij,ij->i", self.shares, change)[:, None]))

    def along(self, changes: Floats) -> tuple[Floats, Floats]:
        """Each row's gradient and curvature along `changes` (rows, directions, outputs) of its scores.

        The changes of classes are centred in place.
        """
        if self.shares is None:
            return changes[:, :, 0] * self.gradient, changes[:, :, 0] ** 2 * self.curvature
        changes -= changes @ self.shares[:, :, None]
        return (changes @ self.gradient[:, :, None])[..., 0], (changes**2 @ self.shares[:, :, None])[..., 0]


class Family(ABC):
    name: ClassVar[str]
    scale: ClassVar[str]  # on which effects add up: "logit", "identity" or "log"
    unit: ClassVar[str]  # of a score, for an axis
    power: float | None = None  # of the mean, in the variance; None for classes
    wanted: ClassVar[str] = "a finite number"  # what `allows` allows

    @property
    def has_classes(self) -> bool:
        return self.power is None

    @property
    def takes_exposure(self) -> bool:
        return self.scale == "log"

    @property
    def counts_events(self) -> bool:
        """Whether what some rows tell grows with their events, and not just with their number."""
        return self.power in (None, 1)

    def allows(self, target: Floats) -> Flags:
        return np.isfinite(target)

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

    def standardized(self, target: Floats, offset: Floats, weights: Floats) -> tuple[Floats, Floats, float]:
        """The target and the offset in a unit that does not depend on the user's, and the scores' unit."""
        return target, offset, 1.0


class Binomial(Family):
    name, scale, unit = "binomial", "logit", "log odds"

    def mean(self, scores: Floats) -> Floats:
        return np.asarray(expit(scores))

    def link(self, mean: Floats) -> Floats:
        return np.log(mean / (1 - mean))

    def local(self, target: Floats, scores: Floats) -> Local:
        if len(scores) and scores[0, 0] == scores[-1, 0] and (scores == scores[0]).all():
            scores = scores[:1]  # An intercept alone needs one logarithm.
        odds = np.exp(-np.abs(scores))
        smaller = odds / (1 + odds)
        loss = np.log1p(odds) + np.maximum(scores, 0) - target * scores
        mean = np.abs((scores > 0) - smaller)
        return Local(loss[:, 0], target - mean, np.full(loss.shape, smaller * (1 - smaller)))


class Multinomial(Family):
    name, scale, unit = "multinomial", "logit", "class's log odds"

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
    name, scale, unit, power = "gaussian", "identity", "mean", 0.0

    def mean(self, scores: Floats) -> Floats:
        return scores

    def link(self, mean: Floats) -> Floats:
        return mean

    def local(self, target: Floats, scores: Floats) -> Local:
        residual = target - scores
        return Local(residual[:, 0] ** 2 / 2, residual, np.ones_like(scores))

    def standardized(self, target: Floats, offset: Floats, weights: Floats) -> tuple[Floats, Floats, float]:
        residual = target - offset - self.start(target, offset, weights)
        spread = float(np.average(np.abs(residual[:, 0]), weights=weights)) or 1.0
        return target / spread, offset / spread, spread


class _LogLink(Family):
    scale, unit, wanted = "log", "log mean", "a finite number, zero or more"

    def allows(self, target: Floats) -> Flags:
        return np.isfinite(target) & (target >= 0)

    def start(self, target: Floats, offset: Floats, weights: Floats) -> Floats:
        return np.asarray(np.log(weights @ target / (weights @ self.mean(offset))))

    def standardized(self, target: Floats, offset: Floats, weights: Floats) -> tuple[Floats, Floats, float]:
        mean = np.average(target[:, 0], weights=weights)
        return target / mean, offset - np.log(mean), 1.0

    def mean(self, scores: Floats) -> Floats:
        return np.asarray(np.exp(scores.clip(-_LARGEST_LOG, _LARGEST_LOG)))

    def link(self, mean: Floats) -> Floats:
        return np.log(mean)


class Poisson(_LogLink):
    name, power = "poisson", 1.0

    def local(self, target: Floats, scores: Floats) -> Local:
        mean = self.mean(scores)
        return Local((xlogy(target, target / mean) - target + mean)[:, 0], target - mean, mean)


class Cox(Poisson):
    """Proportional hazards. Its likelihood ties the rows together, so a fit needs `hazards.RiskSets`."""

    name, unit = "cox", "log hazard"

    @property
    def takes_exposure(self) -> bool:
        return False


class Gamma(_LogLink):
    name, power, wanted = "gamma", 2.0, "a number above zero"

    def allows(self, target: Floats) -> Flags:
        return np.isfinite(target) & (target > 0)

    def local(self, target: Floats, scores: Floats) -> Local:
        lift = target / self.mean(scores)
        return Local((lift - 1 - np.log(lift))[:, 0], lift - 1, np.ones_like(scores))


class Tweedie(_LogLink):
    """A Poisson number of gamma amounts, such as a policy's claims in a year."""

    name = "tweedie"
    power: float

    def __init__(self, power: float = 1.5) -> None:
        self.power = power

    def local(self, target: Floats, scores: Floats) -> Local:
        mean, up, down = self.mean(scores), 2 - self.power, self.power - 1
        curvature = mean**up
        lift = target / mean
        loss = curvature * (1 / up + lift / down) - target**up / (up * down)
        return Local(loss[:, 0], (lift - 1) * curvature, curvature)


FAMILIES = {
    one.name: one for one in (Binomial(), Multinomial(), Gaussian(), Poisson(), Gamma(), Tweedie(), Cox())
}


def family_named(name: object, power: object = None) -> Family:
    if not isinstance(name, str) or name not in FAMILIES:
        raise InputError(f"family is {name!r}. Give one of {', '.join(FAMILIES)}.")
    if power is None:
        return FAMILIES[name]
    if name != Tweedie.name:
        raise InputError(f"power is for the tweedie family, and this one is {name}. Leave it out.")
    if not isinstance(power, Real) or not 1 < float(power) < 2:
        raise InputError(f"power is {power!r}. Give a number between 1 (poisson) and 2 (gamma), such as 1.5.")
    return Tweedie(float(power))
