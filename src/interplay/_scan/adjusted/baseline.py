"""Choose the main effects that every term is tested on top of, and how finely each is fitted."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from interplay._arrays import Floats, Integers
from interplay._engine.matrix import Matrix
from interplay._errors import InputError
from interplay._scan.adjusted.fit import Fit
from interplay._scan.adjusted.regression import Regression
from interplay._scan.adjusted.terms import INTERCEPT, Block, Predictors
from interplay._stats.bases import knot_places
from interplay._stats.families import FAMILIES
from interplay._stats.information import ratio
from interplay._stats.tails import log_chi_square_tail

_MOST_PARAMETERS = 2000  # of all main effects. A fit costs their cube.
# Columns that tell nothing alone enter too if they have few parameters in all, or enough rows for each.
_FEW_PARAMETERS, _ROWS_EACH = 40, 4
_MANY_COLUMNS, _AMPLE_ROWS_EACH = 200, 10
_CHEAP_FIT = 2e8  # multiplications. A dearer fit is spared where no column tells.
_AFFORDABLE_GRAM = 6e9  # rows x spline functions squared
_FIRST_INTERVALS, _MOST_INTERVALS, _MOST_VALUES = 8, 64, 300
_ROUNDS = 4
_MISFIT, _ROUGH_MISFIT = 0.02, 0.2  # the p-values at which a main effect gets more knots


class Baseline:
    """`significance` gives, for a fit, minus the log p-value of what each column would add to it."""

    def __init__(
        self,
        null: Fit,
        predictors: Predictors,
        significance: Callable[[Fit], Floats],
    ) -> None:
        regression = null.regression
        self._null, self._regression, self._predictors = null, regression, predictors
        self._name_rank, self._significance = predictors.table.schema.name_rank, significance
        self._blocks: dict[int, Block] = {}
        self._intervals: dict[int, int] = {}
        # A count's row can hold many events, each of which tells something.
        events = regression.total * float(regression.mean[0]) if regression.is_count else 0.0
        by_rows = max(regression.size / 2, min(regression.size, events / 10))
        self.room = min(_MOST_PARAMETERS / regression.outputs ** (1 / 3), by_rows)
        schema = predictors.table.schema
        is_curve = (np.array(schema.types) == "numeric") & (schema.levels > 3)
        self._first_intervals = self._affordable_intervals(int(is_curve.sum()), schema.levels[~is_curve])
        self._sizes = np.where(is_curve, _functions(self._first_intervals), schema.levels - 1)
        if self._first_intervals:  # A number with few values has a level each.
            self._sizes = np.maximum(self._sizes, schema.levels - 1)

    @property
    def blocks(self) -> list[Block]:
        order = sorted(self._blocks, key=lambda column: column if column < 0 else self._name_rank[column])
        return [INTERCEPT, *(self._blocks[column] for column in order)]

    def first_fit(self) -> Fit:
        """Every column, if they can be held and there is anything to hold. Otherwise those that tell."""
        regression, count = self._regression, len(self._sizes)
        self.include(self._predictors.covariates)
        fit = self._null.with_blocks(self.blocks)
        self._refuse_copies(fit)
        total = float(self._sizes.sum())
        is_delicate = count > _MANY_COLUMNS or regression.family.has_classes
        rows_each = _AMPLE_ROWS_EACH if is_delicate else _ROWS_EACH
        if total <= self.room and (total <= _FEW_PARAMETERS or total * rows_each <= regression.size):
            if regression.rows * count**2 + total**3 > _CHEAP_FIT and not self._telling(fit):
                return self._refined(fit, [])
            self.include(range(count))
        return self.completed(fit, [])

    def include(self, columns: Iterable[int]) -> None:
        for column in columns:
            if column not in self._blocks:
                self._set(column, self._first_intervals)

    def completed(self, fit: Fit, findings: Sequence[Block]) -> Fit:
        """Refit beside `findings`. Less noise is left then, in which more of the main effects may show."""
        fit = fit.with_blocks([*self.blocks, *findings])
        for _ in range(_ROUNDS):
            if len(self._blocks) == len(self._sizes) + len(self._predictors.covariates):
                break
            telling = self._telling(fit)
            affordable = np.cumsum(self._sizes[telling]) <= self._room_left()
            if not affordable.any():
                break
            self.include(np.array(telling)[affordable].tolist())
            fit = fit.with_blocks([*self.blocks, *findings])
        return self._refined(fit, findings)

    def _set(self, column: int, intervals: int) -> None:
        self._blocks[column] = self._predictors.main_effect(column, intervals)
        self._intervals[column] = intervals

    def _room_left(self) -> float:
        return self.room - sum(block.free_size for block in self._blocks.values())

    def _affordable_intervals(self, curves: int, other_levels: Integers) -> int:
        """In a large table each spline starts as a line, and bends once its residuals ask for it."""
        regression, curves = self._regression, max(min(curves, _MANY_COLUMNS), 1)
        by_work = math.sqrt(_AFFORDABLE_GRAM / regression.rows / regression.outputs)
        if by_work / curves < _functions(1):
            return 0
        others = min(int((other_levels - 1).sum()), _MOST_PARAMETERS)
        functions = min(by_work, min(regression.telling_rows / 4, self.room) - others) / curves
        return max(int(min(1.2 * regression.telling_rows ** (1 / 3), _FIRST_INTERVALS, functions - 2)), 1)

    def _telling(self, fit: Fit) -> list[int]:
        """The columns outside the baseline that surely have an effect, the surest first."""
        significance = self._significance(fit).round(6)
        order = np.lexsort((self._name_rank, -significance))
        passing = order[significance[order] >= math.log(len(order) / 0.05)]
        return [column for column in passing.tolist() if column not in self._blocks]

    def _refined(self, fit: Fit, findings: Sequence[Block]) -> Fit:
        """Give more knots to each spline whose residuals still follow its column."""
        curves = [
            block.columns[0] for block in self.blocks[1:] if self._predictors[block.columns[0]].is_measured
        ]
        for _ in range(_ROUNDS if curves else 0):
            sums: Any = 0.0
            for batch in fit.batches():
                pieces = [self._blocks[column].piece(batch.rows)._replace(basis=None) for column in curves]
                matrix = Matrix(pieces)
                sums += matrix.pull_back(np.hstack([batch.gradient, fit.variances(batch)]))
            misfits = [
                (*self._misfit(at, sums[span]), at) for at, span in zip(curves, matrix.spans, strict=True)
            ]
            changed = False
            for log_p, intervals, column in sorted(misfits, key=lambda misfit: round(misfit[0], 6)):
                is_affordable = intervals - self._intervals[column] <= self._room_left()
                if log_p <= math.log(self._misfit_level(column, len(curves))) and is_affordable:
                    self._set(column, intervals)
                    changed = True
            if not changed:
                break
            fit = fit.with_blocks([*self.blocks, *findings])
        return fit

    def _misfit_level(self, column: int, curves: int) -> float:
        """A line is soon too plain, and so is a curve that has once asked for more knots."""
        if self._intervals[column] > _FIRST_INTERVALS:
            return _ROUGH_MISFIT
        return _MISFIT * min(5 / curves, 1) if self._intervals[column] else _MISFIT

    def _misfit(self, column: int, sums: Floats) -> tuple[float, int]:
        """The log p-value of the residuals' sums between finer knots, and the intervals that would serve."""
        predictor, present = self._predictors[column], self._intervals[column]
        most = min(2.4 * self._regression.telling_rows ** (1 / 3), _MOST_INTERVALS)
        best = 0.0, present
        ladder = {int(min(factor * (present + 1), most)) for factor in (2, 4, 8)}
        # Single amounts, or codes that are written as numbers, may each have an effect of their own.
        if predictor.ordered <= min(_MOST_VALUES, self._regression.telling_rows / _AMPLE_ROWS_EACH):
            ladder.add(predictor.ordered)
        for intervals in sorted(ladder):
            starts = np.append(0, knot_places(predictor.scale_shares, 2 * intervals + 4))
            starts = starts if intervals < predictor.ordered else np.arange(predictor.ordered)
            residuals, variances = np.hsplit(np.add.reduceat(sums[: predictor.ordered], starts), 2)
            free = max(residuals.shape[1] - 1, 1)
            statistic = ratio(residuals**2, variances).mean(axis=1).sum(keepdims=True) * free
            df = np.array([max(len(starts) - _functions(present) - 1.0, len(starts) / 3) * free])
            if intervals > present:
                best = min(best, (float(log_chi_square_tail(statistic, df)[0]), intervals))
        return best

    def _refuse_copies(self, fit: Fit) -> None:
        """An offset, or a class for each number, would keep the family's own fit from seeing a copy."""
        response, covariates = self._regression.response, self._predictors.covariates
        trials = [(self._null, fit)] if covariates else []
        if covariates and (
            response.outputs > 1 or response.offset is not None or response.prediction is not None
        ):
            values = response.classes if response.values is None else response.values
            plain = replace(
                response, family=FAMILIES["gaussian"], values=values, offset=None, prediction=None, times=None
            )
            null = Fit.null(Regression(plain, self._regression.threads))
            trials.append((null, null.with_blocks(fit.blocks)))
        for null, whole in trials:
            least = null.deviance * (1e-4 if null.regression.family.scale == "identity" else 1e-2)
            for column in covariates if whole.deviance < least else ():
                if whole.with_blocks([INTERCEPT, self._blocks[column]]).deviance < least:
                    raise InputError(
                        f"The covariate {self._predictors[column].name!r} all but determines the target "
                        f"{response.name!r}, so nothing is left to explain. Take it out of covariates."
                    )


def _functions(intervals: int) -> int:
    return intervals + 2 if intervals else 1
