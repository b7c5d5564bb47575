"""How much a new term would raise the log marginal likelihood, judged from sums at the present fit."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from interplay._arrays import Codes, Floats, Integers
from interplay._engine import sums
from interplay._models.additive.design import Design
from interplay._models.additive.posterior import Posterior
from interplay._models.additive.priors import Block

_CELLS_AT_ONCE = 1 << 20
_LARGEST_START = 4.0  # Further out, the quadratic approximation is not to be trusted.


def screen(
    codes: Codes, levels: Integers, tuples: Integers, derivatives: Floats, absorbed: float = 0.5
) -> Floats:
    """A rough score for each tuple: its cells' chi-square, in deviations above what noise would give.

    `derivatives` has each row's gradients, then its curvatures. The present terms are taken to have
    `absorbed` that share of the noise.
    """
    outputs, sizes = derivatives.shape[1] // 2, levels[tuples].prod(axis=1)
    ends = np.flatnonzero(np.diff(np.cumsum(sizes * outputs) // _CELLS_AT_ONCE)) + 1
    scores = []
    for part in np.split(np.arange(len(tuples)), ends):
        starts = np.cumsum([0, *sizes[part]])
        cells = np.zeros((starts[-1], 2 * outputs))
        sums.add_up_listed(
            codes, levels, tuples[part], starts, derivatives, np.empty(len(derivatives), np.uint32), cells
        )
        # A unit of prior precision keeps a cell with hardly any curvature from counting in full.
        shrunk = 1 / (cells[:, outputs:] + 1)
        effective_df = np.add.reduceat((1 - shrunk).sum(axis=1), starts[:-1])
        statistic = np.add.reduceat((cells[:, :outputs] ** 2 * shrunk).sum(axis=1), starts[:-1])
        scores.append((statistic - (1 - absorbed) * effective_df) / np.sqrt(effective_df + 2))
    return np.concatenate(scores)


def select(
    posterior: Posterior, candidates: Sequence[Block], threshold: Callable[[Block], float]
) -> Iterator[tuple[Block, float]]:
    """Yield the best candidate and its variance while it clears its `threshold`, given those before."""
    old, design = posterior.design, Design([*posterior.design.blocks, *candidates])
    gradients = design.pull_back(posterior.weighted(posterior.local.gradient))[old.size :].T.copy()
    hessians = np.empty((posterior.outputs, gradients.shape[1], gradients.shape[1]))
    for output, curvature in enumerate(posterior.weighted(posterior.local.curvature).T):
        gram = design.gram(curvature, len(old.blocks))
        shared = gram[:, : old.size] @ posterior.inverse_factors[output].T
        hessians[output] = gram[:, old.size :] - shared @ shared.T  # what the present terms cannot absorb
    spans = [slice(span.start - old.size, span.stop - old.size) for span in design.spans[len(old.blocks) :]]

    # Each accepted block leaves a factor F, and takes F F' from the Hessians.
    factors = np.empty((*gradients.shape, 0))

    def evidence(index: int) -> tuple[float, float]:
        span = spans[index]
        hessian = hessians[:, span, span] - factors[:, span] @ factors[:, span].mT
        return _best_variance(gradients[:, span], hessian, posterior.observations)

    margins = {index: evidence(index)[0] - threshold(block) for index, block in enumerate(candidates)}
    while margins:
        index = max(margins, key=margins.__getitem__)
        gain, variance = evidence(index)
        margin = gain - threshold(candidates[index])
        del margins[index]
        if margin <= 0:
            continue
        if margin < max(margins.values(), default=0) - 1e-6:  # It was stale, and another may be better.
            margins[index] = margin
            continue
        yield candidates[index], variance
        span = spans[index]
        across = hessians[:, :, span] - factors @ factors[:, span].mT
        values, vectors = np.linalg.eigh(across[:, span])
        root = vectors / np.sqrt(np.maximum(values, 0) + 1 / variance)[:, None, :]
        factor = across @ root
        gradients -= (factor @ (root.mT @ gradients[:, span, None]))[:, :, 0]
        factors = np.concatenate([factors, factor], axis=2)


def _best_variance(gradient: Floats, hessian: Floats, observations: float | None) -> tuple[float, float]:
    """Given `observations`, the dispersion is estimated from so many, and falls by what the term explains."""
    values, vectors = np.linalg.eigh(hessian)
    values, squares = np.maximum(values, 0).ravel(), ((vectors.mT @ gradient[:, :, None]) ** 2).ravel()
    variances = np.geomspace(min(0.1 / (values.max() + 1e-300), 1), _LARGEST_START, 24)[:, None]
    explained = (variances * squares / (1 + variances * values)).sum(axis=1)
    if observations is not None:
        explained = -observations * np.log1p(-np.minimum(explained / observations, 0.999))
    gains = (explained - np.log1p(variances * values).sum(axis=1)) / 2
    return float(gains.max().round(9)), float(variances[gains.argmax(), 0])
