"""Refit one term on top of a model's predictions, and test it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from interplay._arrays import Codes, Flags, Floats, Integers
from interplay._stats.families import FAMILIES
from interplay._stats.information import ratio
from interplay._stats.tails import log_chi_square_tail
from interplay._suggest.refit import Effect, add_by, hessians, newton_step, refit
from interplay._suggest.strata import strata
from interplay._suggest.study import Outcomes
from interplay._suggest.totals import Totals

_STRATA_PER_CLASS, _MOST_STRATA = 8, 64
_LEAST_EVENTS = 1.0


class Verdict(NamedTuple):
    deviance: float
    df: int
    log_p: float


class Judge:
    """Reduces each row to an *amount* and an *exposure*, whose sums over a cell are all that a refit needs.

    That is exact but for probabilities, whose cells are split further into strata of like predictions.
    """

    def __init__(self, outcomes: Outcomes, weights: Floats, *, sampling: bool) -> None:
        name, actual, predicted, _ = outcomes
        self.outcomes, self.weights, self.sampling = outcomes, weights, sampling
        self.family = FAMILIES[name]
        self.has_classes = name in ("binomial", "multinomial")
        amounts = (
            actual - predicted if name == "gaussian" else actual / predicted if name == "gamma" else actual
        )
        exposures = predicted if name == "poisson" else np.ones((len(weights), 1))
        self._amounts, self._exposures = amounts, exposures
        self._strata = np.zeros(len(weights), np.int64)
        if self.has_classes:
            count = min(_STRATA_PER_CLASS * max(predicted.shape[1], 2), _MOST_STRATA)
            self._strata = strata(np.arcsin(np.sqrt(predicted)), weights, count)
        once = weights[:, None]
        twice = once**2 if sampling else once
        self._rounding = 1e-24 * float((twice * actual**2).sum()) if name == "gaussian" else 0.0
        parts = [once * exposures, once * amounts, once * predicted]
        parts += [twice * exposures, twice * exposures**2, twice * amounts * exposures, twice * amounts**2]
        parts.append(np.ones_like(once) if sampling else once)
        self._values = np.asfortranarray(np.hstack(parts))
        self._splits = np.cumsum([part.shape[1] for part in parts])[:-1]

    def _offsets(self, predicted: Floats) -> Floats:
        if not self.has_classes:
            return np.zeros_like(predicted)
        return self.family.link(predicted.clip(1e-12, 1 - 1e-12))

    def _by_row(self) -> tuple[Floats, Floats, Floats]:
        """The means, weights and scores of a refit that merges no rows."""
        weights = self.weights * self._exposures[:, 0]
        return self._amounts / self._exposures, weights, self._offsets(self.outcomes.predicted)

    def with_main_effects(self, mains: Sequence[Effect]) -> "Judge":
        """The judge of the model once it has gained these main effects."""
        name, _, predicted, _ = self.outcomes
        fitted = self.family.mean(refit(self.family, *self._by_row(), mains).scores)
        if not self.has_classes:
            fitted = predicted + fitted if name == "gaussian" else predicted * fitted
        return Judge(self.outcomes._replace(predicted=fitted), self.weights, sampling=self.sampling)

    def deviance_beside(self, mains: Sequence[Codes], term: Sequence[Codes], rows: Flags | slice) -> float:
        """What the cells of `term` remove when `mains`, which may be any columns, are refitted with them."""
        means, weights, scores = (values[rows] for values in self._by_row())
        effects = [Effect(codes[rows].astype(np.int64)) for codes in mains]
        null = refit(self.family, means, weights, scores, effects)
        cells = _joined([codes[rows] for codes in term])
        return null.deviance - refit(self.family, means, weights, null.scores, effects, cells).deviance

    def __call__(self, mains: Sequence[Codes], term: Sequence[Codes], rows: Flags | slice) -> Verdict:
        """Judge the cells of `term` on top of `mains`, which are nested in its columns, or of a constant."""
        strata_ = self._strata[rows]
        if not len(strata_):
            return Verdict(0.0, 0, 0.0)
        groups = _joined([strata_, *(codes[rows] for codes in mains or term)])
        sums = add_by(groups, self._values[rows])
        member = np.empty(len(sums), np.int64)
        member[groups] = np.arange(len(groups))
        levels = [Effect(codes[rows][member].astype(np.int64)) for codes in mains]
        levels = levels or [Effect(np.zeros(len(sums), np.int64))]
        cells = _joined([codes[rows][member] for codes in term])

        exposure, amounts, predicted, *moments = np.split(sums, self._splits, axis=1)
        means, weights = amounts / exposure, exposure[:, 0]
        offsets = self._offsets(predicted / exposure)
        null = refit(self.family, means, weights, offsets, levels)
        full = refit(self.family, means, weights, null.scores, levels, cells)
        df = max(full.rank - null.rank, 0)
        if not df:
            return Verdict(0.0, 0, 0.0)
        deviance = null.deviance - full.deviance
        log_p = None
        if self.family.name == "poisson" and not self.sampling:
            counts = Totals(self._amounts[rows, 0], self._exposures[rows, 0], self.weights[rows])
            if counts.are_aggregated(full.rank):
                log_p = counts.log_p(
                    deviance, df, self.family.mean(full.scores)[groups, 0], cells[groups], full.rank
                )
        if log_p is None:
            log_p = self._score_test(means, weights, moments, null.scores, null.rank, levels, cells)
        return Verdict(deviance, df, log_p)

    def _score_test(
        self,
        means: Floats,
        weights: Floats,
        moments: Sequence[Floats],
        scores: Floats,
        parameters: int,
        levels: Sequence[Effect],
        cells: Integers,
    ) -> float:
        """Each cell's variance is the larger of the family's and that of its own residuals.

        So one claim where none was due, a skewed cost or a noisy corner of the table proves nothing.
        """
        exposure, exposure_squares, products, squares, rows = moments
        local, fitted = self.family.local(means, scores), self.family.mean(scores)
        seen = squares - 2 * fitted * products + fitted**2 * exposure_squares
        seen = add_by(cells, seen / fitted**2 if self.family.name == "gamma" else seen).clip(0)
        due = add_by(cells, local.curvature * exposure)
        information = add_by(cells, local.curvature * weights[:, None])
        dispersion = 1.0
        if not self.has_classes:
            if rows.sum() <= parameters or seen.sum() <= 1e-12 * squares.sum() + self._rounding:
                return 0.0
            dispersion = seen.sum() / due.sum() * rows.sum() / (rows.sum() - parameters)
        events = ratio(information**2, due * (dispersion if self.family.name == "poisson" else 1))
        excess = np.maximum(ratio(seen, due * dispersion).mean(axis=1), 1)
        trust = ratio(information.sum(axis=1), due.sum(axis=1) * dispersion * excess)
        trusted = weights * trust[cells]
        gradient, hessian = local.gradient * trusted[:, None], hessians(local, trusted)
        null = newton_step(gradient, hessian, levels)
        full = newton_step(gradient, hessian, levels, cells, events >= _LEAST_EVENTS - 1e-9)
        statistic, df = np.array([full.gain - null.gain]), np.array([float(full.rank - null.rank)])
        return float(log_chi_square_tail(statistic, df)[0])


def _joined(columns: Sequence[Codes | Integers]) -> Integers:
    """Number the combinations of levels that occur."""
    keys = columns[0].astype(np.int64)
    for codes in columns[1:]:
        keys = keys * (int(codes.max()) + 1) + codes
    return np.asarray(pd.factorize(keys)[0], np.int64)
