"""Fit multinomial logistic models to count tables, by maximum likelihood.

Iterative proportional fitting settles most tables in a few sweeps. It crawls where columns are strongly
correlated or classes separate, and an unfinished fit would pass for an interaction, so Newton steps join in.
"""

import math

import numpy as np

from interplay._arrays import Floats, Integers
from interplay._jit import kernel, subroutine
from interplay._stats.designs import Designs

_PLAIN_SWEEPS = 5
_MOST_SWEEPS = 60
_SETTLED = 1e-11  # Pearson's statistic between the fitted and the observed margins.


def fit(designs: Designs) -> Floats:
    """The fitted counts, shaped like the observed ones."""
    fitted = np.empty_like(designs.counts)
    _fit(designs.counts, designs.parameters, designs.starts, designs.most_parameters, fitted)
    return fitted


def deviance(designs: Designs, fitted: Floats) -> Floats:
    seen = designs.counts > 0
    lift = np.divide(designs.counts, np.maximum(fitted, 1e-200), out=np.ones_like(fitted), where=seen)
    return np.maximum(2 * designs.sums(designs.counts * np.log(lift)), 0)


@subroutine
def _clear(values: Floats) -> None:
    for parameter in range(len(values)):
        for label in range(values.shape[1]):
            values[parameter, label] = 0


@subroutine
def _add_margin(counts: Floats, parameters: Integers, term: int, margins: Floats) -> None:
    for cell in range(len(counts)):
        margin = margins[np.uint64(parameters[cell, term])]
        for label in range(len(margin)):
            margin[label] += counts[cell, label]


@subroutine
def _rescale(cell: Floats, total: float) -> None:
    present = 0.0
    for count in cell:
        present += count
    factor = total / present if present > 0 else 0.0
    for label in range(len(cell)):
        cell[label] *= factor


@subroutine
def _sweep(fitted: Floats, totals: Floats, parameters: Integers, observed: Floats, factors: Floats) -> float:
    """Match each term's margins in turn. Return how far off they were."""
    misfit = 0.0
    for term in range(parameters.shape[1]):
        _clear(factors)
        _add_margin(fitted, parameters, term, factors)
        for parameter in range(len(factors)):
            for label in range(factors.shape[1]):
                margin = factors[parameter, label]
                if margin > 0:
                    misfit += (observed[parameter, label] - margin) ** 2 / margin
                    factors[parameter, label] = observed[parameter, label] / margin
        for cell in range(len(fitted)):
            factor = factors[np.uint64(parameters[cell, term])]
            for label in range(len(factor)):
                fitted[cell, label] *= factor[label]
            _rescale(fitted[cell], totals[cell])
    return misfit


@subroutine
def _logits(fitted: Floats, totals: Floats, parameters: Integers, step: Floats, logits: Floats) -> None:
    """What a step in the parameters adds to each logit, less its mean under the fitted shares."""
    for cell in range(len(fitted)):
        mean = 0.0
        for label in range(fitted.shape[1]):
            logit = 0.0
            for parameter in parameters[cell]:
                logit += step[np.uint64(parameter), label]
            logits[cell, label] = logit
            mean += logit * fitted[cell, label]
        mean = mean / totals[cell] if totals[cell] > 0 else 0.0
        for label in range(fitted.shape[1]):
            logits[cell, label] -= mean


@subroutine
def _newton_step(
    counts: Floats, fitted: Floats, totals: Floats, parameters: Integers, work: Floats, logits: Floats
) -> None:
    """Solve for the step by preconditioned conjugate gradients, and leave its effect in `logits`."""
    step, residual, direction, product, scale = work[0], work[1], work[2], work[3], work[4]
    for vector in range(5):
        _clear(work[vector])
    for cell in range(len(fitted)):
        for label in range(fitted.shape[1]):
            mean = fitted[cell, label]
            if mean > 0:
                for parameter in parameters[cell]:
                    residual[parameter, label] += counts[cell, label] - mean
                    scale[parameter, label] += mean * (1 - mean / totals[cell] + 1e-12)
    first = previous = 0.0
    for turn in range(100):
        norm = curvature = 0.0
        for parameter in range(len(step)):
            for label in range(step.shape[1]):
                product[parameter, label] = residual[parameter, label] / (scale[parameter, label] + 1e-12)
                norm += product[parameter, label] * residual[parameter, label]
        first = first if turn else norm
        if norm <= 1e-5 * first:
            break
        for parameter in range(len(step)):
            for label in range(step.shape[1]):
                kept = direction[parameter, label] * norm / previous if turn else 0.0
                direction[parameter, label] = product[parameter, label] + kept
                # A trace of damping keeps the system regular: many parameter values give the same fit.
                product[parameter, label] = (1e-9 * scale[parameter, label] + 1e-12) * direction[
                    parameter, label
                ]
        _logits(fitted, totals, parameters, direction, logits)
        for cell in range(len(fitted)):
            for parameter in parameters[cell]:
                for label in range(fitted.shape[1]):
                    product[np.uint64(parameter), label] += fitted[cell, label] * logits[cell, label]
        for parameter in range(len(step)):
            for label in range(step.shape[1]):
                curvature += direction[parameter, label] * product[parameter, label]
        if curvature <= 0:
            break
        for parameter in range(len(step)):
            for label in range(step.shape[1]):
                step[parameter, label] += norm / curvature * direction[parameter, label]
                residual[parameter, label] -= norm / curvature * product[parameter, label]
        previous = norm
    _logits(fitted, totals, parameters, step, logits)


@subroutine
def _advance(counts: Floats, fitted: Floats, totals: Floats, logits: Floats, trial: Floats) -> None:
    """Take the step, halved until the likelihood rises. An overflow gives NaN, which is no rise."""
    for halving in range(12):
        rise = 0.0
        for cell in range(len(fitted)):
            for label in range(fitted.shape[1]):
                change = logits[cell, label] / (1 << halving) if fitted[cell, label] > 0 else 0.0
                trial[cell, label] = fitted[cell, label] * math.exp(change)
            _rescale(trial[cell], totals[cell])
            for label in range(fitted.shape[1]):
                if counts[cell, label] > 0:
                    rise += counts[cell, label] * math.log(trial[cell, label] / fitted[cell, label])
        if rise > 0:
            for cell in range(len(fitted)):
                for label in range(fitted.shape[1]):
                    fitted[cell, label] = trial[cell, label]
            return


@kernel
def _fit(counts: Floats, parameters: Integers, starts: Integers, most: int, fitted: Floats) -> None:
    classes, largest = counts.shape[1], 0
    for index in range(len(starts) - 1):
        largest = max(largest, starts[index + 1] - starts[index])
    totals, logits, trial = np.empty(largest), np.empty((largest, classes)), np.empty((largest, classes))
    memory = np.empty(6 * most * classes)
    for index in range(len(starts) - 1):
        first, stop = starts[index], starts[index + 1]
        table, levels, model = counts[first:stop], parameters[first:stop], fitted[first:stop]
        size = 0
        for cell in range(len(table)):
            size = max(size, levels[cell, -1] + 1)
            totals[cell] = 0
            for label in range(classes):
                totals[cell] += table[cell, label]
            for label in range(classes):
                model[cell, label] = totals[cell] / classes
        work = memory[: 6 * size * classes].reshape((6, size, classes))
        observed = work[5]
        _clear(observed)
        for term in range(levels.shape[1]):
            _add_margin(table, levels, term, observed)
        for sweep in range(_MOST_SWEEPS):
            if _sweep(model, totals, levels, observed, work[0]) < _SETTLED:
                break
            if sweep >= _PLAIN_SWEEPS:
                _newton_step(table, model, totals, levels, work, logits)
                _advance(table, model, totals, logits, trial)
