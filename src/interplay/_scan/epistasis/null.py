"""A fit as pairs are tested on it: its residuals, and what its terms and kinship take up of a column."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from interplay._arrays import Floats, Integers
from interplay._data.table import NO_CALL
from interplay._engine.genotype_sums import padded, sums_by_codes
from interplay._scan.adjusted.fit import Fit
from interplay._scan.epistasis.calls import Calls, orthonormal
from interplay._scan.epistasis.structure import Kinship
from interplay._stats.saddlepoint import Empirical
from interplay._threads import checkpoint, run_in_order

_PAIRS_AT_ONCE = 128


class CellSums(NamedTuple):
    """Over the people of each pair's cells, as `Calls.cells` numbers them: arrays (pairs, 10)."""

    people: Floats
    weight: Floats  # the score's variance, at a dispersion of one
    score: Floats
    residuals: Floats
    squares: Floats
    sizes: Floats  # of the residuals, without their signs
    fitted: Floats  # the fitted means, times their weights
    basis: Floats  # (pairs, 10, the fit's rank): the score's covariance with the fit's own

    @classmethod
    def of(cls, sums: Floats, places: list[int]) -> "CellSums":
        plain = len(cls._fields) - 1
        return cls._make(
            [*(sums[..., at] for at in places[:plain]), sums[..., places[plain] : places[-1] + 1]]
        )

    def called(self) -> "CellSums":
        """The nine cells of those who have both calls."""
        return CellSums(*(own[:, :9] for own in self))

    def information(self, design: Floats) -> Floats:
        """Of some functions of the cells, (cells, functions), once the fit's terms are projected out."""
        shared = design.T @ self.basis
        return np.asarray((design.T * self.weight[:, None]) @ design - shared @ shared.mT)


class Null:
    """People are scaled by the roots of their weights, in which scale the residuals are Pearson's.

    With kinship, `whitened` makes them independent, and `residuals` are the mixed model's, turned back and
    scaled so that their sum along a typical product has the usual variance.
    """

    def __init__(self, fit: Fit, calls: Calls, kinship: Kinship | None, more: Sequence[Floats] = ()) -> None:
        """`more` are columns to allow for beside the fit's, each (people, any)."""
        self.calls, self.kinship, self.threads = calls, kinship, fit.regression.threads
        self.is_binary = fit.regression.family.has_classes
        batches = list(fit.batches())
        self.roots = np.sqrt(np.maximum(np.concatenate([one.curvature[:, 0] for one in batches]), 1e-12))
        gradient = np.concatenate([one.gradient[:, 0] for one in batches])
        self._means = fit.regression.response.actual()[:, 0] - gradient if self.is_binary else gradient
        self.basis = self.white_basis = orthonormal(np.hstack([design_of(fit), *more]) * self.roots[:, None])
        self.residuals = self.white_residuals = _without(self.basis, gradient / self.roots)
        self.free = max(calls.people - self.basis.shape[1], 1)
        self.heritability = 0.0
        if kinship is not None:
            self._mix(kinship)
        self.squares = max(
            float(self.white_residuals @ self.white_residuals), fit.least_dispersion * self.free
        )
        self.has_dispersion = not self.is_binary or kinship is not None
        self.dispersion = self.squares / self.free if self.has_dispersion else 1.0

    def _mix(self, kinship: Kinship) -> None:
        design, residuals = kinship.rotated(self.basis), kinship.rotated(self.residuals)
        self.heritability = kinship.heritability(design, residuals)
        scales = kinship.variances(self.heritability) ** -0.5
        self.white_basis = orthonormal(design * scales[:, None])
        self.white_residuals = _without(self.white_basis, residuals * scales)
        probes = _without(self.basis, kinship.probes * self.roots[:, None])
        mixed = _without(self.white_basis, kinship.rotated(probes) * scales[:, None])
        gain = np.sqrt((mixed**2).sum() / (probes**2).sum()) if probes.any() else 1.0
        self.residuals = kinship.restored(self.white_residuals * scales) / gain

    def whitened(self, columns: Floats) -> Floats:
        """`columns` is (people, any), in the scale of the link."""
        columns = np.asarray(columns * self.roots[:, None])
        if self.kinship is None:
            return columns
        return np.asarray(
            self.kinship.rotated(columns) / np.sqrt(self.kinship.variances(self.heritability))[:, None]
        )

    @cached_property
    def cumulants(self) -> Empirical:
        return Empirical(self.residuals)

    @cached_property
    def unevenness(self) -> tuple[float, float]:
        """The squared coefficients of variation of the residuals' sizes, and of their squares."""
        first, second = (
            own.var() / max(own.mean() ** 2, 1e-300) for own in (abs(self.residuals), self.residuals**2)
        )
        return max(float(first), 0.1), max(float(second), 0.1)

    @cached_property
    def _by_person(self) -> tuple[Floats, list[int]]:
        """What is summed, and the place there of each column of `CellSums`."""
        roots, own = self.roots, self.residuals
        plain, places = [np.ones(len(own)), own, own**2, abs(own)], [0, 0, 1, 1, 2, 3, 0]
        if self.is_binary or (roots != 1).any():  # Otherwise these repeat the others, or are not needed.
            plain, places = [*plain, roots**2, roots * own, roots**2 * self._means], [0, 4, 5, 1, 2, 3, 6]
        places += range(len(plain), len(plain) + self.basis.shape[1])
        return padded(np.column_stack([*plain, self.basis * roots[:, None]])), places

    def sums(self, pairs: Integers) -> CellSums:
        (values, places), codes = self._by_person, self.calls.codes

        def by_codes(part: Integers) -> Floats:
            checkpoint()
            return sums_by_codes(codes, part, values)

        parts = np.split(pairs, range(_PAIRS_AT_ONCE, len(pairs), _PAIRS_AT_ONCE))
        sums = np.concatenate(list(run_in_order(by_codes, parts, min(self.threads, len(parts)))))
        first, second = (
            self.calls.loci.copies[pairs[:, 0], :, None],
            self.calls.loci.copies[pairs[:, 1], None],
        )
        cells = np.where((first == NO_CALL) | (second == NO_CALL), 9, 3 * first + second).reshape(
            len(pairs), 1, 16
        )
        return CellSums.of((cells == np.arange(10)[:, None]).astype(np.float64) @ sums, places)


def design_of(fit: Fit) -> Floats:
    identity = np.eye(len(fit.coefficients))
    return np.vstack([batch.design.scores(identity) for batch in fit.batches()])


def _without(basis: Floats, columns: Floats) -> Floats:
    return np.asarray(columns - basis @ (basis.T @ columns))
