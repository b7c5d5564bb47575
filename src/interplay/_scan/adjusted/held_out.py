"""Carry blocks over to held-out rows, and measure there what each finding removes of the deviance."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.special import stdtrit

from interplay._arrays import Codes, Flags, Floats
from interplay._data.coders import UNSEEN, NumericCoder
from interplay._data.evidence.weigh import apart_from_classes
from interplay._data.holdout import about_the_holdout
from interplay._data.response import HeldOut
from interplay._engine.matrix import Piece
from interplay._progress import listener
from interplay._scan.adjusted.fit import Fit
from interplay._scan.adjusted.regression import Regression, matrix_of
from interplay._scan.adjusted.stepwise import Search
from interplay._scan.adjusted.terms import Block, Columns, Factor, Predictors

GAIN_COLUMNS = ("holdout_gain", "holdout_low", "holdout_high")


@dataclass(frozen=True, eq=False, kw_only=True)
class _InSomeRows(Block):
    whole: Block
    flags: Flags

    @property
    def size(self) -> int:
        return self.whole.size

    def piece(self, rows: slice) -> Piece:
        piece, flags = self.whole.piece(rows), self.flags[rows, None].astype(np.float64)
        if piece.basis is not None:
            return Piece(np.zeros_like(piece.cells), 1, piece.basis[piece.cells] * flags)
        return piece._replace(values=piece.values * flags if len(piece.values) else flags)


class HeldRows:
    """The columns of held-out rows, in the codes of the fitted ones."""

    def __init__(self, predictors: Predictors, held_out: HeldOut) -> None:
        self._predictors, self._held_out, self.response = predictors, held_out, held_out.response
        self._codes, self._factor_codes = cache(self._encoded), cache(self._with_stand_ins)

    def moved(self, block: Block) -> Block:
        """The same functions of the same columns, in these rows."""
        factors = zip(block.columns, block.factors, strict=True)
        return replace(block, factors=[self.factor(column, own) for column, own in factors])

    def factor(self, column: int, factor: Factor) -> Factor:
        is_fine = len(factor.shares) > len(self._predictors[column].shares)
        return factor._replace(codes=self._factor_codes(column, is_fine).__getitem__)

    def apart(self, block: Block) -> list[Block]:
        """A moved block again, in just the rows with a stand-in, so that they cannot move its estimates."""
        are_new = ~self.are_known(block.columns)
        return [_InSomeRows(block.columns, block.factors, whole=block, flags=are_new)] * bool(are_new.any())

    def are_known(self, columns: Iterable[int]) -> Flags:
        """The rows that have no level which the fit never met."""
        return np.asarray(np.all([self._codes(column, False) != UNSEEN for column in columns], axis=0))

    def _with_stand_ins(self, column: int, is_fine: bool) -> Codes:
        """The commonest level stands in for a new one, and the median for a number."""
        codes, predictor = self._codes(column, is_fine), self._predictors[column]
        usual = predictor.shares.argmax()
        if is_fine:
            usual = np.searchsorted(np.cumsum(predictor.scale_shares), 0.5)
        return np.where(codes == UNSEEN, np.uint16(usual), codes)

    def _encoded(self, column: int, is_fine: bool) -> Codes:
        predictor = self._predictors[column]
        coder = predictor.coder
        if is_fine:
            assert isinstance(coder, NumericCoder)
            coder = replace(coder, cuts=predictor.fine_cuts(), bins=("",) * predictor.ordered)
        with about_the_holdout():
            return self._held_out.codes(predictor.name, coder)


def held_out_gains(search: Search, findings: Sequence[Columns], held_out: HeldOut) -> Floats:
    """For each finding: the gain, and the ends of its interval. Both fits are of the other rows alone."""
    rows, response = HeldRows(search.predictors, held_out), held_out.response
    if apart := apart_from_classes(search.predictors.response):
        assert response.classes is not None
        weights = 1 if response.weights is None else response.weights[:]
        response = replace(response, weights=weights / apart[1][response.classes[:]], weighting="weight")
    regression, gains = search.regression.on(response), np.full((len(findings), 3), np.nan)
    for at, columns in enumerate(findings):
        listener().advance("Measuring on the holdout", at, len(findings))
        if (are_known := rows.are_known(columns)).any():
            gains[at] = _total(
                regression, _gains(regression, rows, *search.without_and_with(columns), are_known)
            )
    return np.asarray(gains * regression.unit**2)


def _gains(
    regression: Regression, rows: HeldRows, reduced: Fit, full: Fit, counts: Flags
) -> Iterator[Floats]:
    """Of each row, batch by batch. The term knows nothing of a new level, and leaves its rows as they are."""
    moved = [[rows.moved(block) for block in fit.blocks] for fit in (reduced, full)]
    for span in regression.spans:
        target, _, offset = regression.observed(span)
        before, after = (
            offset + matrix_of(blocks, span).scores(fit.coefficients)
            for blocks, fit in zip(moved, (reduced, full), strict=True)
        )
        after = np.where(counts[span, None], after, before)
        yield 2 * (regression.family.local(target, before).loss - regression.family.local(target, after).loss)


def _total(regression: Regression, batches: Iterable[Floats]) -> tuple[float, float, float]:
    """The weighted sum, with a t interval over the clusters, or else the rows."""
    values, clusters = np.concatenate(list(batches)), regression.response.clusters
    weights = np.concatenate([regression.observed(span)[1] for span in regression.spans])
    total = float(weights @ values)
    pulls = weights * (values - total / weights.sum())
    if clusters is None:
        units, squares = regression.size, pulls**2 / (1 if regression.is_sampled else weights)
    else:
        units, squares = regression.response.cluster_count, np.bincount(clusters[:], pulls) ** 2
    freedom = max(units - 1, 1)
    reach = float(stdtrit(freedom, 0.975) * np.sqrt(squares.sum() * units / freedom))
    return total, total - reach, total + reach
