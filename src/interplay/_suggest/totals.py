"""Test a term on aggregated counts, whose cells have too few rows for a variance of their own."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from interplay._arrays import Floats, Integers
from interplay._stats.information import ratio
from interplay._stats.tails import SMALLEST_P, log_chi_square_tail

_FEW_ROWS, _MANY_EVENTS, _PLAUSIBLE_DISPERSION = 20, 5.0, 4.0


class Totals(NamedTuple):
    actual: Floats
    expected: Floats
    frequencies: Floats

    def are_aggregated(self, parameters: int) -> bool:
        is_short = self.frequencies.sum() < _FEW_ROWS * parameters
        return bool(is_short and np.median(self.expected) >= _MANY_EVENTS)

    def log_p(
        self, deviance: float, df: int, factors: Floats, cells: Integers, parameters: int
    ) -> float | None:
        """Quasi-likelihood's F test, or None if the counts vary far too much for it.

        `factors` are what the fit with the term multiplies each row's expected count by.
        """
        as_poisson = float(log_chi_square_tail(np.array([deviance]), np.array([float(df)]))[0])
        left = self.frequencies.sum() - parameters
        if left < 1:
            return as_poisson
        fitted = self.expected * factors
        squares = (self.actual - fitted) ** 2
        pearson = self.frequencies @ ratio(squares, fitted) / left
        # The large rows decide a cell's total, and extra variance shows most in them.
        of_cell = np.bincount(cells, self.frequencies * fitted).astype(np.float64)[cells]
        free = fitted - ratio(fitted**2, of_cell)
        pooled = float(self.frequencies @ squares) / max(float(self.frequencies @ free), 1e-300)
        dispersion = max(float(pearson), pooled)
        if dispersion > _PLAUSIBLE_DISPERSION:
            return None
        by_ratio = fdtrc(df, left, deviance / df / max(dispersion, 1))
        return max(as_poisson, math.log(max(by_ratio, SMALLEST_P)))
