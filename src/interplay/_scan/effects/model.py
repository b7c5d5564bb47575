"""The regression behind an effect. Unlike the scan's it is plain, so that a formula repeats it elsewhere."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from interplay._arrays import Floats
from interplay._data.response import Response
from interplay._errors import InputError
from interplay._scan.adjusted.final import FinalFit, against_the_rest
from interplay._scan.adjusted.fit import Fit
from interplay._scan.adjusted.held_out import HeldRows
from interplay._scan.adjusted.regression import Regression
from interplay._scan.adjusted.terms import INTERCEPT, Block, Factor, Predictor
from interplay._scan.adjusted.testing import score_blocks
from interplay._scan.effects.intervals import Estimates, estimated, in_the_way
from interplay._scan.findings import Findings

_INTERVALS = (0, 3, 8, 20)  # of a number's spline; the first is a line
_BENDS = 0.01  # the p-value at which it takes more
_ROWS_FOR_A_KNOT = 20
_MOST_IN_FINDINGS = 400  # parameters


def final_fit(findings: Findings) -> FinalFit:
    if findings.genome is not None:
        raise InputError(
            "A fileset's pairs are tested in a regression of their own, whose effects are the columns beta "
            "and se of interactions. For effects by group, or a term, analyze those SNPs as a table."
        )
    return findings.profiles.final


def levels(predictor: Predictor) -> Factor:
    return Factor(*predictor.own_codes(), np.arange(len(predictor.shares), dtype=np.uint16))


def line(predictor: Predictor) -> Factor:
    """A constant, a number in units of its deviation, and a level for each gap or special value."""
    factor = predictor.curve(0)
    assert factor.functions is not None
    return factor._replace(functions=np.column_stack([np.ones(len(factor.shares)), factor.functions]))


class Adjustment:
    """The main effects and the other findings, beside which some `own` blocks are estimated."""

    def __init__(self, final: FinalFit, label: int) -> None:
        self.predictors, self._final, self.label = final.predictors, final, label
        self.regression = self._regression_of(self.predictors.response)
        held_out = self.predictors.response.held_out
        self.held = None if held_out is None else HeldRows(self.predictors, held_out)

    @cached_property
    def intervals(self) -> dict[int, int]:
        """For each column of the scan's baseline. A number is a line, unless its residuals show a bend."""
        chosen = {block.columns[0]: 0 for block in self._final.blocks if len(block.columns) == 1}
        most = self.regression.telling_rows / _ROWS_FOR_A_KNOT
        fit, waiting = Fit.null(self.regression), [at for at in chosen if self.predictors[at].is_measured]
        for _ in _INTERVALS[1:] if waiting else ():
            fit = fit.with_blocks([INTERCEPT, *(self.predictors.main_effect(*own) for own in chosen.items())])
            finer = [
                (at, count)
                for at in waiting
                for count in _INTERVALS
                if chosen[at] < count <= min(most, self.predictors[at].ordered / 2)
            ]
            verdicts = score_blocks(fit, [self.predictors.main_effect(*own) for own in finer])
            tests = sorted(zip((round(own.log_p, 6) for own in verdicts), finer, strict=True), reverse=True)
            bent = {at: count for log_p, (at, count) in tests if log_p <= math.log(_BENDS)}
            chosen, waiting = chosen | bent, list(bent)
            if not waiting:
                break
        return chosen

    def others(self, without: Iterable[int], terms_without: Iterable[int]) -> list[Block]:
        """The main effects but those of `without`, and the findings that lack some of `terms_without`."""
        left_out, avoided, room = set(without), set(terms_without), _MOST_IN_FINDINGS
        blocks = [
            self.predictors.main_effect(*own) for own in self.intervals.items() if own[0] not in left_out
        ]
        for pair in self._final.pairs:
            own = {at: self.predictors[at] for at in sorted(pair)}
            block = Block.of({at: line(one) if one.is_measured else _finest(one) for at, one in own.items()})
            if not avoided <= pair and block.size <= room:
                blocks, room = [*blocks, block], room - block.size
        return blocks

    def cleared(self, own: Sequence[Block], others: Sequence[Block], contrasts: Floats) -> list[Block]:
        """Those of `others` that can stay the same while the contrasts move, as a copy of a column cannot."""
        kept = list(others)
        while kept and (found := in_the_way(self.regression, own, kept, contrasts)):
            kept = [block for block in kept if not set(found.columns) <= set(block.columns)]
        return kept

    def estimates(self, blocks: Sequence[Block], contrasts: Floats, scale: float = 1) -> dict[str, Floats]:
        """The contrasts are of the block after the intercept. A holdout gets the same model, fitted anew."""
        response = self.regression.response
        scale *= -1 if response.family.has_classes and self.label != response.event else 1
        found = estimated(Fit.exact(self.regression, blocks), contrasts, scale)._asdict()
        if self.held is not None:
            moved = [self.held.moved(block) for block in blocks]
            moved += self.held.apart(moved[1])
            later = estimated(Fit.exact(self._regression_of(self.held.response), moved), contrasts, scale)
            found |= {f"holdout_{name}": own for name, own in zip(Estimates._fields, later, strict=True)}
        return found

    def _regression_of(self, response: Response) -> Regression:
        response = replace(response, family=self._final.regression.response.family)
        response = against_the_rest(response, self.label) if response.outputs > 1 else response
        return Regression(response, self._final.regression.threads)


def _finest(predictor: Predictor) -> Factor:
    return predictor.main_effect(predictor.ordered)
