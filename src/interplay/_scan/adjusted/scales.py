"""Which findings only say that effects add up on another scale than the family's."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from interplay._arrays import Floats
from interplay._data.response import Response
from interplay._data.table import extremes
from interplay._scan.adjusted.regression import Fit, Regression
from interplay._scan.adjusted.terms import Columns, Trial
from interplay._scan.adjusted.testing import Verdict, score_terms
from interplay._stats.families import Family, Gaussian, Tweedie

_SHARE_LEFT = 0.15
# The second is nearly Poisson's, but estimates its dispersion freely.
_IDENTITY, _LOG_OF_THE_MEAN = Gaussian(), Tweedie(1.01)


@dataclass(frozen=True)
class _Derived:
    """A `function` of some values, worked out as their rows are asked for."""

    function: Callable[[Floats], Floats]
    values: Callable[[slice], Floats]
    rows: int

    def __getitem__(self, rows: slice) -> Floats:
        return self.function(self.values(rows))

    def __len__(self) -> int:
        return self.rows


def removing_scales(main_effects: Fit, findings: Mapping[Columns, Sequence[Trial]]) -> dict[Columns, str]:
    """A finding vanishes if it shrinks both beside the noise and beside the main effects.

    A scale that merely makes the target noisier would pass the first comparison alone.
    """
    others = list(_other_scales(main_effects.regression.response)) if findings else []
    if not others:
        return {}
    before = score_terms(main_effects, findings)
    least: dict[Columns, tuple[float, str]] = {}
    for scale, response in others:
        regression = Regression(response, main_effects.regression.threads)
        fit = regression.null.with_blocks(main_effects.blocks)
        dilution = _explained(main_effects) / _explained(fit)
        for columns, verdict in score_terms(fit, findings).items():
            left = (
                _excess(fit, verdict) / max(_excess(main_effects, before[columns]), 1e-9) * max(dilution, 1)
            )
            # The scales come in order of preference, so a later one must be clearly better.
            if (
                left <= _SHARE_LEFT
                and left + 0.02 < least.get(columns, (1,))[0]
                and before[columns].log_p < -5
            ):
                least[columns] = left, scale
    return {columns: scale for columns, (_, scale) in least.items()}


def _excess(fit: Fit, verdict: Verdict) -> float:
    """The statistic beyond its degrees of freedom. The sandwich's is a guide only where it is small."""
    statistic = verdict.deviance / fit.dispersion if verdict.log_p < np.log(0.01) else verdict.statistic
    return max(statistic - verdict.df, 0)


def _explained(fit: Fit) -> float:
    return max((fit.regression.null.deviance - fit.deviance) / fit.dispersion - fit.parameters, 1)


def _other_scales(response: Response) -> Iterator[tuple[str, Response]]:
    offset, prediction = response.offset, response.prediction

    def per_unit(rows: slice) -> Floats:
        return np.asarray((response.actual(rows) / (1 if offset is None else np.exp(offset[rows])))[:, 0])

    def on(family: Family, function: Callable[[Floats], Floats] = np.asarray) -> Response:
        known = None if prediction is None else _Derived(function, prediction.__getitem__, response.rows)
        values = _Derived(function, per_unit, response.rows)
        return replace(response, family=family, values=values, offset=None, prediction=known)

    if response.family.scale == "log":
        yield "identity", on(_IDENTITY)
    elif response.outputs > 1 or offset is not None:
        return
    elif response.values is None:
        yield from (("identity", on(_IDENTITY)), ("log", on(_LOG_OF_THE_MEAN)))
    elif (least := extremes(response.values)[0]) >= 0 and (prediction is None or extremes(prediction)[0] > 0):
        yield "log", on(_IDENTITY, np.log) if least > 0 else on(_LOG_OF_THE_MEAN)
        yield "sqrt", on(_IDENTITY, np.sqrt)
