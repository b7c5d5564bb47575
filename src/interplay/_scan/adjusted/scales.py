"""Which findings only say that effects add up on another scale than the family's."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from interplay._arrays import Floats
from interplay._data.response import Response
from interplay._data.table import extremes
from interplay._scan.adjusted.fit import Fit
from interplay._scan.adjusted.regression import Regression, matrix_of
from interplay._scan.adjusted.terms import Block, Columns, Factor, Trial
from interplay._scan.adjusted.testing import Verdict, score_terms
from interplay._stats.families import Family, Gaussian, Tweedie

_SHARE_LEFT, _PULL_LEFT = 0.15, 0.8
_LEAST_MAIN_EFFECTS = 0.02  # beside a term's deviance
_GRID = 1024
# The second is nearly Poisson's, but estimates its dispersion freely.
_IDENTITY, _LOG_OF_THE_MEAN = Gaussian(), Tweedie(1.01)


@dataclass(frozen=True)
class Derived:
    """A `function` of some values, worked out as their rows are asked for."""

    function: Callable[[Floats], Floats]
    values: Callable[[slice], Floats]
    rows: int

    def __getitem__(self, rows: slice) -> Floats:
        return self.function(self.values(rows))

    def __len__(self) -> int:
        return self.rows


def removing_scales(
    null: Fit,
    main_effects: Fit,
    findings: Mapping[Columns, Verdict],
    trials: Callable[[Columns], list[Trial]],
) -> dict[Columns, str]:
    """A finding vanishes if it shrinks both beside the noise and beside the main effects.

    A scale that merely makes the target noisier would pass the first comparison alone.
    """
    # A change of scale only bends main effects, so it cannot remove a term that dwarfs them.
    most = (null.deviance - main_effects.deviance) / _LEAST_MAIN_EFFECTS
    findings = {columns: verdict for columns, verdict in findings.items() if verdict.deviance <= most}
    others = list(_other_scales(null.regression.response)) if findings else []
    terms = {columns: trials(columns) for columns in _bending(main_effects, findings)} if others else {}
    if not terms:
        return {}
    before = score_terms(main_effects, terms)
    least: dict[Columns, tuple[float, str]] = {}
    for scale, response in others:
        other_null = Fit.null(Regression(response, null.regression.threads))
        fit = other_null.with_blocks(main_effects.blocks)
        dilution = max(_explained(null, main_effects) / _explained(other_null, fit), 1)
        for columns, verdict in score_terms(fit, terms).items():
            left = dilution * _excess(fit, verdict) / max(_excess(main_effects, before[columns]), 1e-9)
            # The scales come in order of preference, so a later one must be clearly better.
            is_best = left + 0.02 < least.get(columns, (1,))[0]
            if left <= _SHARE_LEFT and is_best and before[columns].log_p < -5:
                least[columns] = left, scale
    return {columns: scale for columns, (_, scale) in least.items()}


def _bending(fit: Fit, findings: Mapping[Columns, Verdict]) -> list[Columns]:
    """The findings that shrink beside a curve in the fit's own scores, as in Tukey's test.

    No change of scale can remove the others, which spares a large table its refits.
    """
    regression, prediction = fit.regression, fit.regression.response.prediction

    def scores(rows: slice) -> Floats:
        known = 0 if prediction is None else regression.family.link(prediction[rows]) / regression.unit
        return np.asarray(matrix_of(fit.blocks, rows).scores(fit.coefficients) + known)[:, 0]

    def pulls(model: Fit) -> Floats:
        totals = np.zeros(len(findings))
        for batch in model.batches():
            for at, (block, own, _) in enumerate(verdict.direction for verdict in findings.values()):
                totals[at] += (block.piece(batch.rows).pull_back(batch.gradient) * own).sum()
        return totals

    ends = np.array([(own.min(), own.max()) for own in map(scores, regression.spans)])
    low, step = ends.min(), max(np.ptp(ends), 1e-300) / (_GRID - 1)
    powers = np.linspace(-2, 2, _GRID)[:, None] ** np.arange(2, 5)
    curve = Factor(lambda rows: ((scores(rows) - low) / step).astype(np.uint16), np.ones(_GRID), None, powers)
    bent = fit.with_blocks([*fit.blocks, Block((0,), [curve])])
    return list(compress(findings, np.abs(pulls(bent)) <= _PULL_LEFT * np.abs(pulls(fit))))


def _excess(fit: Fit, verdict: Verdict) -> float:
    """The statistic beyond what noise gives, which is more where the scale leaves the noise uneven."""
    return max(verdict.deviance / fit.dispersion - verdict.df * verdict.inflation, 0)


def _explained(null: Fit, fit: Fit) -> float:
    return max((null.deviance - fit.deviance) / fit.dispersion - fit.parameters, 1)


def _other_scales(response: Response) -> Iterator[tuple[str, Response]]:
    offset, prediction = response.offset, response.prediction

    def per_unit(rows: slice) -> Floats:
        return np.asarray((response.actual(rows) / (1 if offset is None else np.exp(offset[rows])))[:, 0])

    def on(family: Family, function: Callable[[Floats], Floats] = np.asarray) -> Response:
        known = None if prediction is None else Derived(function, prediction.__getitem__, response.rows)
        values = Derived(function, per_unit, response.rows)
        return replace(response, family=family, values=values, offset=None, prediction=known)

    if response.times is not None:
        return
    if response.family.scale == "log":
        yield "identity", on(_IDENTITY)
    elif response.outputs > 1 or offset is not None:
        return
    elif response.values is None:
        yield from (("identity", on(_IDENTITY)), ("log", on(_LOG_OF_THE_MEAN)))
    elif (least := extremes(response.values)[0]) >= 0 and (prediction is None or extremes(prediction)[0] > 0):
        yield "log", on(_IDENTITY, np.log) if least > 0 else on(_LOG_OF_THE_MEAN)
        yield "sqrt", on(_IDENTITY, np.sqrt)
