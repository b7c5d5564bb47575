"""How much a new block would raise the log marginal likelihood, judged from sums at the present fit."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from interplay._arrays import Floats
from interplay._models.additive import sandwich
from interplay._models.additive.design import Design
from interplay._models.additive.posterior import Posterior
from interplay._models.additive.priors import Block
from interplay._threads import run_in_order

_TOLERATED_INFLATION = 2.0  # A real effect is still in the residuals, and raises the sandwich by itself.
_MANY_ROWS = 15_000  # times the outputs
_ALWAYS_TRIED, _LEAST_PROMISE = 3, 0.5
_EACH_COLUMN = 0.7  # the factor on a margin, in choosing which block goes first
_LARGEST_START = 4.0  # Further out, the quadratic approximation is not to be trusted.


class Evidence(NamedTuple):
    block: Block
    margin: float  # the log Bayes factor at the best variance, less what the block had to clear
    variance: float
    log_factor: float  # of the mean Bayes factor over all variances, whose inverse is a p-value


def weigh(
    posterior: Posterior, candidates: Sequence[Block], thresholds: Sequence[float]
) -> Iterator[Evidence]:
    """The best candidate first. Each is judged given those before it that cleared their `thresholds`.

    One that clears it is judged again by the sandwich variance, which a few rows cannot satisfy. A trend is
    spared that, since a tail has only a few.
    """
    old, is_robust = posterior.design, sandwich.is_needed(posterior)
    if len(posterior.weights) * posterior.outputs > _MANY_ROWS:
        kept = _promising(posterior, candidates)
        candidates, thresholds = [candidates[at] for at in kept], [thresholds[at] for at in kept]
    design = Design([*old.blocks, *candidates], old)
    gradients = design.pull_back(posterior.derivatives()[:, : posterior.outputs])[old.size :].T.copy()
    absorbed = np.empty((*gradients.shape, old.size) if is_robust else (0, 0, 0))
    hessians = np.empty((posterior.outputs, gradients.shape[1], gradients.shape[1]))
    within, across_outputs = (posterior.threads, 1) if posterior.outputs == 1 else (1, posterior.threads)

    def project(output: int) -> None:
        gram = design.gram(posterior.curvature[:, output] / posterior.dispersion, len(old.blocks), within)
        shared = gram[:, : old.size] @ posterior.inverse_factors[output].T
        hessians[output] = gram[:, old.size :] - shared @ shared.T  # what the present terms cannot absorb
        absorbed[output : output + 1] = shared if is_robust else 0

    list(run_in_order(project, range(posterior.outputs), across_outputs))
    spans = [slice(span.start - old.size, span.stop - old.size) for span in design.spans[len(old.blocks) :]]

    # A term that explains the clusters by heart lowers the dispersion too, so with them that is no evidence.
    observations = posterior.observations if posterior.clusters is None else None
    # Each accepted block leaves a factor F, and takes F F' from the Hessians.
    factors = np.empty((*gradients.shape, 0))

    def in_rows(span: slice, steps: Floats) -> Floats:
        """For (outputs, coefficients, steps), what each does to the rows, less what the fit can."""
        taken = posterior.inverse_factors.mT @ (absorbed[:, span].mT @ steps)
        change = np.zeros((design.size, len(steps) * steps.shape[2]))
        change[old.size :][span], change[: old.size] = np.concatenate(steps, 1), -np.concatenate(taken, 1)
        return design.scores(change)

    def inflation(index: int, step: Floats, root: Floats) -> float:
        """`root` times its transpose is the block's covariance."""
        gradient, change = posterior.local.gradient, in_rows(spans[index], step)
        found = sandwich.inflation(posterior, gradient, change)
        if posterior.clusters is not None:
            return max(found, 1.0)
        is_new_joint_term = thresholds[index] > 0 and len(candidates[index].columns) > 1
        if found <= 1 or not is_new_joint_term:
            return max(found / _TOLERATED_INFLATION, 1.0)
        # Only what the term itself causes is tolerated: not what is left of a row that it was fitted without.
        bend = posterior.local.curvature * (posterior.row_weights / posterior.cases)[:, None]
        leverage = bend * (in_rows(spans[index], root) ** 2).sum(axis=1, keepdims=True)
        left = (gradient - posterior.local.hessian_times(change)) / (1 - leverage.clip(max=0.99))
        after = sandwich.inflation(posterior, left, change)
        return max(found / _TOLERATED_INFLATION, min(found, after), 1.0)

    def evidence(index: int, *, robust: bool = False) -> Evidence:
        span = spans[index]
        hessian = hessians[:, span, span] - factors[:, span] @ factors[:, span].mT
        values, vectors = np.linalg.eigh(hessian)
        values, scores = np.maximum(values, 0)[:, :, None], vectors.mT @ gradients[:, span, None]
        variances, gains = _log_factors(scores, values, observations, 1.0)
        if robust and is_robust:
            precisions = values + 1 / variances[gains.argmax()]
            step, root = vectors @ (scores / precisions), vectors / np.sqrt(precisions).mT
            _, gains = _log_factors(scores, values, observations, inflation(index, step, root))
        margin, mean = (
            gains.max().round(9) - thresholds[index],
            np.logaddexp.reduce(gains) - np.log(len(gains)),
        )
        return Evidence(candidates[index], float(margin), float(variances[gains.argmax()]), float(mean))

    waiting = {index: evidence(index) for index in range(len(candidates))}
    while waiting:
        index = max(waiting, key=lambda at: _priority(waiting[at]))
        best = waiting.pop(index)
        if best.margin > 0:
            best = evidence(index, robust=not best.block.is_trend)
        if best.margin > 0 and any(_priority(own) > _priority(best) for own in waiting.values()):
            waiting[index] = best  # It was stale, and another may be better.
            continue
        yield best
        if best.margin > 0:
            span = spans[index]
            across = hessians[:, :, span] - factors @ factors[:, span].mT
            values, vectors = np.linalg.eigh(across[:, span])
            root = vectors / np.sqrt(np.maximum(values, 0) + 1 / best.variance)[:, None, :]
            factor = across @ root
            gradients -= (factor @ (root.mT @ gradients[:, span, None]))[:, :, 0]
            factors = np.concatenate([factors, factor], axis=2)


def _promising(posterior: Posterior, candidates: Sequence[Block]) -> list[int]:
    """The candidates that show something by themselves, at a tenth of the cost of the full test."""
    gradients, curvatures = np.hsplit(posterior.derivatives(), 2)
    shared, rough = curvatures.sum(axis=1), []
    for block in candidates:
        design = Design([block])
        values, vectors = np.linalg.eigh(design.gram(shared))
        information = np.outer(np.maximum(values, 0), curvatures.sum(axis=0) / shared.sum())
        rough.append(
            _log_factors(vectors.T @ design.pull_back(gradients), information, None, 1.0)[1].max().round(9)
        )
    best = np.argsort(np.negative(rough), kind="stable")[:_ALWAYS_TRIED]
    # A few coefficients may lie almost within the present terms, and then look like nothing by themselves.
    is_cheap = [len(block.columns) == 1 and block.size <= 2 for block in candidates]
    return [at for at, own in enumerate(rough) if own > _LEAST_PROMISE or at in best or is_cheap[at]]


def _priority(evidence: Evidence) -> float:
    """A triple's surface can do the work of a pair, so it must do clearly better to come first."""
    return round(evidence.margin * _EACH_COLUMN ** len(evidence.block.columns), 6)


def _log_factors(
    scores: Floats, information: Floats, observations: float | None, inflation: float
) -> tuple[Floats, Floats]:
    """Some variances, and the log Bayes factor at each. The directions of the `scores` are independent.

    Given `observations`, the dispersion is estimated from so many, and falls by what the block explains.
    """
    squares, information = scores.ravel() ** 2, information.ravel()
    variances = np.geomspace(min(0.1 / (information.max() + 1e-300), 1), _LARGEST_START, 24)[:, None]
    explained = (variances * squares / (1 + variances * information)).sum(axis=1)
    statistic = explained / inflation
    if observations is not None:
        share = np.minimum(explained / observations, 0.999)
        statistic -= observations * (np.log1p(-share) + share)
    return variances[:, 0], (statistic - np.log1p(variances * information).sum(axis=1)) / 2
