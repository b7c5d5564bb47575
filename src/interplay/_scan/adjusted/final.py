"""What is kept of a search: blocks and coefficients. Later questions refit from them, over the rows."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import logsumexp

from interplay._arrays import Floats
from interplay._data.response import Response
from interplay._scan.adjusted.fit import Fit
from interplay._scan.adjusted.means import Focus
from interplay._scan.adjusted.regression import Design, Estimate, Regression
from interplay._scan.adjusted.scales import Derived
from interplay._scan.adjusted.stepwise import Search
from interplay._scan.adjusted.terms import Columns
from interplay._stats.families import FAMILIES


class FinalFit:
    def __init__(self, search: Search, focuses: Mapping[Columns, Focus]) -> None:
        """`focuses` has the pairs that are findings, the strongest first."""
        fit = search.fit
        self.predictors, self.regression = search.predictors, search.regression
        self.blocks, self._coefficients = list(fit.blocks), fit.coefficients
        self._dispersions = fit.dispersion, fit.least_dispersion
        self.focuses = {frozenset(columns): focus for columns, focus in focuses.items()}
        self.pairs = [*self.focuses, *map(frozenset, search.rivals)]  # all that the fit allows for

    def label(self, *columns: int) -> int:
        """The class to speak of: the one in a finding's sentence, the modelled one, or the commonest."""
        if focus := self.focuses.get(frozenset(columns)):
            return focus.label
        regression = self.regression
        return regression.response.event if regression.outputs == 1 else int(regression.mean.argmax())

    def fit(self, label: int) -> Fit:
        """Of more than two classes, one is fitted against the rest."""
        regression, coefficients = self.regression, self._coefficients
        if regression.outputs > 1:
            against = -regression.mean / (1 - regression.mean[label])
            against[label] = 1
            coefficients = coefficients @ against[:, None]
            regression = Regression(against_the_rest(regression.response, label), regression.threads)
        return Fit.near(Estimate(Design(regression, self.blocks), coefficients), *self._dispersions)


def against_the_rest(response: Response, label: int) -> Response:
    def odds(scores: Floats) -> Floats:
        return np.asarray(scores[:, [label]] - logsumexp(np.delete(scores, label, 1), axis=1, keepdims=True))

    offset, prediction = response.offset, response.prediction
    own = partial(np.take, indices=[label], axis=1)
    return replace(
        response,
        family=FAMILIES["binomial"],
        event=label,
        offset=None if offset is None else Derived(odds, offset.__getitem__, response.rows),
        prediction=None if prediction is None else Derived(own, prediction.__getitem__, response.rows),
    )
